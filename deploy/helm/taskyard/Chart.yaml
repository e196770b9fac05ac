apiVersion: v2
name: taskyard
description: Hands issues to AI coding tools on your own pods, and keeps the work going when they fail.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
