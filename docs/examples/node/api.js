// Taskyard's services, loaded from the protos, at TASKYARD_SERVER and with TASKYARD_TOKEN.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const { TASKYARD_SERVER = "127.0.0.1:7600", TASKYARD_TOKEN, TASKYARD_TLS_CA } = process.env;

const definition = loadSync(["taskyard/v1/task.proto", "taskyard/v1/runtime_stream.proto"], {
  includeDirs: [fileURLToPath(new URL("../../../protos", import.meta.url))],
  defaults: true,
  enums: String,
  longs: Number,
  oneofs: true,
});
const { v1 } = grpc.loadPackageDefinition(definition).taskyard;

export const metadata = grpc.Metadata.fromHttp2Headers({ authorization: `Bearer ${TASKYARD_TOKEN}` });

export function connect(service) {
  const credentials = TASKYARD_TLS_CA
    ? grpc.credentials.createSsl(readFileSync(TASKYARD_TLS_CA))
    : grpc.credentials.createInsecure();
  return new v1[service](TASKYARD_SERVER, credentials, { "grpc.max_reconnect_backoff_ms": 1000 });
}

// Runs `call` again for as long as the service is unavailable. Any other error ends the program.
export async function persist(call) {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (error.code !== grpc.status.UNAVAILABLE) {
        console.error(error.details ?? error);
        process.exit(1);
      }
      console.error(`Trying again: ${error.details}`);
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
  }
}
