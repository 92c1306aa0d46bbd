import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { eventually, freePort, run, sh } from "./processes.mjs";
import { findTool } from "./tools.mjs";
import { toYaml, write } from "./trees.mjs";

const isRoot = process.getuid?.() === 0;
const newHome = () => mkdtempSync(join(tmpdir(), "topovar-server-"));

export async function stop(child, signal = "SIGKILL") {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill(signal);
  await once(child, "exit");
}

/** A real Gitea on loopback, with one user and a token. */
export async function startGitea() {
  const [home, port] = [newHome(), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  const user = isRoot ? "nobody" : userInfo().username;
  write(home, {
    "app.ini": `RUN_USER = ${user}
WORK_PATH = ${home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = ${url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[repository]
DEFAULT_PRIVATE = private
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`,
  });
  // Gitea refuses to run as root.
  if (isRoot) sh("chown", ["-R", "65534:65534", home]);
  const options = {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, USER: user },
    ...(isRoot && { uid: 65534, gid: 65534 }),
  };
  const args = (...rest) => ["--config", join(home, "app.ini"), ...rest];
  const gitea = (...rest) => sh("gitea", args(...rest), options);
  gitea("migrate");
  gitea(
    "admin",
    "user",
    "create",
    "--username",
    "fleet",
    "--random-password",
    "--email",
    "fleet@example.com",
    "--must-change-password=false",
  );
  const token = gitea(
    "admin",
    "user",
    "generate-access-token",
    "--username",
    "fleet",
    "--scopes",
    "all",
    "--raw",
  ).trim();
  const child = spawn("gitea", args("web"), { ...options, stdio: "ignore" });
  await eventually(() => fetch(`${url}/api/healthz`));
  const api = async (path, body) => {
    const headers = { Authorization: `token ${token}`, "Content-Type": "application/json" };
    const response = await fetch(`${url}/api/v1${path}`, { method: "POST", headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
  };
  return {
    url,
    token,
    /** Makes a private repository. */
    create: async (name) => {
      await api("/user/repos", { name, private: true });
      return {
        url: `${url}/fleet/${name}.git`,
        authorized: `http://fleet:${token}@127.0.0.1:${port}/fleet/${name}.git`,
      };
    },
    stop: async () => {
      await stop(child);
      rmSync(home, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** A real OpenSSH server on loopback, which lets one new key in as the current user. */
export async function startSshd() {
  const [home, port] = [newHome(), await freePort()];
  const file = (name) => join(home, name);
  for (const name of ["host", "identity"]) sh("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", file(name)]);
  if (isRoot) sh("mkdir", ["-p", "/run/sshd"]);
  const settings = [
    `ListenAddress=127.0.0.1:${port}`,
    `AuthorizedKeysFile=${file("identity.pub")}`,
    "StrictModes=no",
    "PidFile=none",
    "UsePAM=yes",
    "PasswordAuthentication=yes",
  ];
  const child = spawn(
    findTool("sshd"),
    ["-D", "-f", "/dev/null", "-h", file("host"), ...settings.flatMap((each) => ["-o", each])],
    { stdio: "ignore" },
  );
  await eventually(async () =>
    once(
      connect(port, "127.0.0.1").on("connect", function () {
        this.destroy();
      }),
      "connect",
    ),
  );
  write(home, { known_hosts: `[127.0.0.1]:${port} ${readFileSync(file("host.pub"), "utf8")}` });
  return {
    urlOf: (path) => `ssh://${userInfo().username}@127.0.0.1:${port}${path}`,
    identity: file("identity"),
    knownHosts: file("known_hosts"),
    stop: async () => {
      await stop(child);
      rmSync(home, { recursive: true });
    },
  };
}

/** A real OCI registry on loopback. `settings` are added to its configuration. */
export async function startRegistry(settings = {}) {
  const [home, port] = [newHome(), await freePort()];
  const host = `127.0.0.1:${port}`;
  write(home, {
    "config.yaml": {
      version: 0.1,
      storage: { filesystem: { rootdirectory: home } },
      http: { addr: host },
      ...settings,
    },
  });
  let child;
  const start = async () => {
    child = spawn("docker-registry", ["serve", join(home, "config.yaml")], { stdio: "ignore" });
    await eventually(() => fetch(`http://${host}/v2/`));
  };
  await start();
  return {
    host,
    /** The file in which it keeps a blob. */
    fileOf: (digest) => join(home, "docker/registry/v2/blobs/sha256", digest.slice(7, 9), digest.slice(7), "data"),
    whileDown: async (work) => {
      await stop(child);
      await work().finally(start);
    },
    stop: async () => {
      await stop(child);
      rmSync(home, { recursive: true });
    },
  };
}

/** A real kube-apiserver and etcd on loopback. */
export async function startApiServer() {
  const home = newHome();
  const [port, client, peer] = [await freePort(), await freePort(), await freePort()];
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" });
  write(home, {
    "sa.key": key,
    "tokens.csv": 'admin-token,admin,1,"system:masters"\n',
    "audit.yaml": {
      apiVersion: "audit.k8s.io/v1",
      kind: "Policy",
      omitStages: ["RequestReceived"],
      rules: [
        { level: "Metadata", userGroups: ["system:serviceaccounts"], verbs: ["create", "update", "patch", "delete"] },
      ],
    },
  });
  const store = `http://127.0.0.1:${client}`;
  const options = { cwd: home, stdio: "ignore" };
  const etcd = spawn(
    "etcd",
    [
      "--data-dir=etcd",
      `--listen-client-urls=${store}`,
      `--advertise-client-urls=${store}`,
      `--listen-peer-urls=http://127.0.0.1:${peer}`,
    ],
    options,
  );
  const flags = `--etcd-servers=${store} --cert-dir=certs --secure-port=${port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
    --endpoint-reconciler-type=none --service-account-key-file=sa.key --service-account-signing-key-file=sa.key
    --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=10.0.0.0/24 --token-auth-file=tokens.csv
    --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount --audit-policy-file=audit.yaml --audit-log-path=audit.log`;

  let configs = 0;
  const kubeconfig = (token, through = port) => {
    const name = `kubeconfig-${configs++}`;
    const cluster = { server: `https://127.0.0.1:${through}`, "insecure-skip-tls-verify": true };
    const contexts = [{ name: "test", context: { cluster: "test", user: "test" } }];
    write(home, {
      [name]: {
        apiVersion: "v1",
        kind: "Config",
        "current-context": "test",
        contexts,
        clusters: [{ name: "test", cluster }],
        users: [{ name: "test", user: { token } }],
      },
    });
    return join(home, name);
  };
  const admin = kubeconfig("admin-token");
  const kubectl = async (args, input, config = admin) => {
    const { code, stdout, stderr } = await run(
      "kubectl",
      ["--kubeconfig", config, "--cache-dir", join(home, "cache"), ...args],
      { input: typeof input === "object" ? toYaml(input) : input },
    );
    if (code !== 0) throw new Error(`kubectl ${args.join(" ")}: ${stderr}`);
    return stdout;
  };
  let server;
  const start = async () => {
    server = spawn("kube-apiserver", flags.split(/\s+/), options);
    await eventually(() => kubectl(["get", "--raw", "/readyz"]), 120_000);
  };
  await start();
  return {
    port,
    admin,
    kubeconfig,
    kubectl,
    /** The writes that ServiceAccounts have made, as `verb resource`. */
    writes: () =>
      readFileSync(join(home, "audit.log"), "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line))
        .map(({ verb, objectRef }) => `${verb} ${objectRef?.resource}`),
    restart: async (whileDown = async () => {}) => {
      await stop(server);
      await whileDown();
      await start();
    },
    stop: async () => {
      await Promise.all([stop(server), stop(etcd)]);
      rmSync(home, { recursive: true, force: true });
    },
  };
}

/** A TCP relay to a port on loopback, which can let its open connections go silent. */
export async function startRelay(target) {
  const links = new Set();
  const server = createServer((near) => {
    const far = connect(target, "127.0.0.1");
    links.add([near, far]);
    for (const socket of [near, far]) socket.on("error", () => {});
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: server.address().port,
    silence: () => {
      for (const socket of [...links].flat()) socket.unpipe().pause();
    },
    stop: () => {
      for (const socket of [...links].flat()) socket.destroy();
      server.close();
    },
  };
}
