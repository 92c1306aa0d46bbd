import { type Command, Option } from "commander";
import { define } from "./define.ts";
import { repeatable, seconds, wholeNumber, withGit, withLocal } from "./options.ts";

export function addDeviceCommands(root: Command): void {
  const serve = define(
    root,
    "serve",
    "answer Margo's device API from what is published in margo/",
    "serve fleet --listen :8443 --cert server.crt --key server.key --trust-bundle bundle.json",
  )
    .argument("[fleet...]", "files and folders that hold the Clusters")
    .option("--kubeconfig <file>", "take the Clusters from this API server")
    .option("--namespace <name>", "take them from this namespace; without --kubeconfig, of the cluster that it runs in")
    .option("--allow-local-repositories", "let an API server's Clusters name paths and file:// URLs")
    .option("--listen <host:port>", "where to listen; :PORT is every address", "127.0.0.1:8443")
    .option("--interval <duration>", "how often to poll each repository (default: 1m)", seconds)
    .option("--rate-limit <n>", "the requests that each device may make in a second", wholeNumber, 20)
    .option("--state <dir>", "where reports and recent manifests are kept (default: ~/.local/state/topovar/serve)")
    .action(async (fleet, options) => (await import("./commands/serve.ts")).serveCommand(fleet, options));
  withGit(withIdentity(withLocal(serve), true), "the --state folder");

  const forGit = (flags: string, description: string): Option => new Option(flags, description).conflicts("server");
  const agent = define(
    root,
    "agent",
    "run this device's deployments with Helm or Compose",
    "agent --server https://fleet.example.com --cert kiosk-1.crt --key kiosk-1.key --trust-bundle bundle.json",
    "agent --git https://git.example.com/fleet/kiosk-1.git --report",
  )
    .option("--server <url>", "pull from this Margo server")
    .addOption(forGit("--git <url>", "pull from this repository"))
    .addOption(forGit("--branch <name>", "its branch (default: main)"))
    .addOption(forGit("--directory <path>", "the device's folder in it (default: the root)"))
    .addOption(forGit("--report", "write reports to its branch topovar/state"))
    .option("--device-id <id>", "this device's id (default: the certificate's client id, or the cluster's name)")
    .option("--capabilities <file>", "a DeviceCapabilities document that adds to what the agent finds")
    .option("--interval <duration>", "how often to pull, and to check what runs (default: 1m)", seconds)
    .option("--once", "do one pass, and exit with 1 if anything failed")
    .option("--state <dir>", "where packages and their data are kept (default: ~/.local/state/topovar/agent)")
    .action(async (options) => (await import("./commands/agent.ts")).agentCommand(options));
  withIdentity(agent, false);

  define(
    root,
    "trial-certificates",
    "make an authority and certificates to try serve and agent with",
    "trial-certificates certs --client kiosk-1",
  )
    .argument("<dir>", "where they go; an authority that is there signs the new ones")
    .addOption(repeatable("--client <id>", "a client to make a certificate for (repeatable)"))
    .action(async (folder, { client = [] }) =>
      (await import("./commands/trial-certificates.ts")).trialCertificates(folder, client),
    );
}

function withIdentity(command: Command, isRequired: boolean): Command {
  const file = (flags: string, description: string): Option =>
    new Option(flags, description).makeOptionMandatory(isRequired).conflicts("git");
  return command
    .optionsGroup("Mutual TLS:")
    .addOption(file("--cert <file>", "its X.509-SVID and any intermediates, as PEM"))
    .addOption(file("--key <file>", "that certificate's key"))
    .addOption(file("--trust-bundle <file>", "the trust domain's SPIFFE bundle"));
}
