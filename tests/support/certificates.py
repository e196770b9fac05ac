"""Tokens and certificates, made by the script that operators use."""

import shutil
import subprocess

from tests.support.manual import ROOT


class Secrets:
    def __init__(self, folder):
        self.folder = folder
        self.ca = folder / "ca.crt"
        self.tokens = dict(line.split("=") for line in (folder / "tokens.env").read_text().splitlines())

    def tls(self, name):
        """The settings of a service or a client that has this certificate."""
        return {
            "tls_ca": self.ca,
            "tls_cert": self.folder / f"{name}.crt",
            "tls_key": self.folder / f"{name}.key",
        }


def generate_secrets(folder, *outside_names):
    shutil.copytree(
        ROOT / "deploy/secrets", folder, ignore=shutil.ignore_patterns("generated"), dirs_exist_ok=True
    )
    subprocess.run([folder / "generate", *outside_names], check=True, stdout=subprocess.DEVNULL)
    return Secrets(folder / "generated")
