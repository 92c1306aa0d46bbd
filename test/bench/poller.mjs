// Usage: node poller.mjs PORT CERTS SECONDS CLIENT…. Each client polls on one connection, as fast as it is answered.
// It prints the answers of 304 in a second. It speaks HTTP by hand, so that it costs less than the server that it measures.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:tls";

const [port, certs, seconds, ...clients] = process.argv.slice(2);
const read = (name) => readFileSync(join(certs, name));
const requestWith = (header) =>
  `GET /api/v1/deployments HTTP/1.1\r\nHost: server\r\nAccept: application/vnd.margo.manifest.v1+json\r\n${header}\r\n`;
let answers = 0;

async function poll(name) {
  const tls = { cert: read(`clients/${name}.crt`), key: read(`clients/${name}.key`), ca: read("authority.crt") };
  const socket = connect({ host: "127.0.0.1", port, ...tls, checkServerIdentity: () => undefined }).setNoDelay();
  socket.write(requestWith("If-None-Match: *\r\n"));
  const [first] = await once(socket, "data");
  const request = Buffer.from(requestWith(`If-None-Match: ${/etag: (.*)\r/i.exec(first)[1]}\r\n`));
  socket.on("data", (answer) => {
    if (answer.toString("latin1", 9, 12) !== "304") throw new Error(String(answer));
    answers++;
    socket.write(request);
  });
  socket.write(request);
}

await Promise.all(clients.map(poll));
await sleep(1000);
const [before, start] = [answers, performance.now()];
await sleep(seconds * 1000);
console.log(((answers - before) * 1000) / (performance.now() - start));
process.exit();
