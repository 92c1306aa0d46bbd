import { Argument, Command, Option } from "commander";
import manifest from "../package.json" with { type: "json" };
import { define, examples } from "./define.ts";
import { addDeviceCommands } from "./device-program.ts";
import {
  AGENTS,
  agent,
  output,
  repeatable,
  seconds,
  wholeNumber,
  withFunctions,
  withGit,
  withLocal,
  withNarrowing,
  withSafeguards,
  withWaiting,
} from "./options.ts";

const EXIT_CODES = `
Exit codes: 0 done; 1 something failed; 2 bad usage or invalid input; 3 held for
a person; 4 waiting for a wave; 5 changes found (plan --exit-code).`;

/** Every command. Each loads its code when it runs, so that help does not wait for the engine. */
export function program(): Command {
  const root = new Command("topovar")
    .description(
      "Stamps a variant of each workload for every matching cluster, and commits it to that cluster's git repository.",
    )
    .version(manifest.version)
    .exitOverride()
    .showHelpAfterError("(add --help for usage)")
    .addHelpText("after", `${examples("init my-fleet", "publish my-fleet")}\n${EXIT_CODES}`);
  addFleetCommands(root.commandsGroup("Run a fleet:"));
  addAuthoringCommands(root.commandsGroup("Write a fleet:"));
  addFunctionCommands(root.commandsGroup("Functions:"));
  addControllerCommands(root.commandsGroup("In a management cluster:"));
  addDeviceCommands(root.commandsGroup("Margo devices:"));
  root.commandsGroup("Other:").helpCommand(true);
  define(root, "completion", "print a shell's completion script", "completion bash >> ~/.bashrc")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .action(async (shell) => (await import("./commands/completion.ts")).completion(root, shell));
  return root;
}

function addFleetCommands(root: Command): void {
  const onFleet = (
    name: "render" | "check" | "plan" | "publish" | "retire" | "status",
    description: string,
    ...lines: string[]
  ): Command =>
    define(root, name, description, ...lines)
      .argument("<fleet...>", "files and folders that hold the fleet")
      .option("--strict", "take warnings for errors, and then write to no repository")
      .action(async (fleet, options) => (await import("./commands/run.ts")).run(name, { ...options, fleet }));
  const common = (command: Command): Command => withGit(withFunctions(withNarrowing(command)));
  const plain = () => output("json", "github");
  const rich = () => output("json", "markdown", "html", "github");

  common(
    onFleet("check", "render and validate, and write nothing", "check fleet", "check fleet --against origin/main")
      .option("--against <ref>", "also report what would break users of a type or blueprint since this git revision")
      .addOption(plain()),
  );
  common(
    onFleet("render", "write every cluster's variants to a folder", "render fleet --out-dir out")
      .requiredOption("--out-dir <dir>", "gets <cluster>/kubernetes/ and <cluster>/margo/")
      .addOption(plain()),
  );
  common(
    withSafeguards(
      withLocal(
        onFleet(
          "plan",
          "show what publish would change",
          "plan fleet",
          "plan fleet --against origin/main --output markdown",
        ),
      )
        .option("--against <ref>", "compare with this git revision of the fleet, and read no cluster's repository")
        .option("--exit-code", "exit with 5 if there are changes")
        .addOption(rich()),
    ),
  );
  const publish = onFleet(
    "publish",
    "commit each changed variant to its cluster's repository",
    "publish fleet",
    "publish fleet --local /tmp/trial",
  );
  const retire = onFleet(
    "retire",
    "remove the output of a Topology, workload or cluster",
    "retire fleet --topology old-name",
    "retire fleet --cluster sfo-1",
  );
  for (const command of [publish, retire]) common(withSafeguards(withWaiting(withLocal(command)).addOption(plain())));
  common(
    withLocal(
      onFleet(
        "status",
        "show waves, health and hand edits",
        "status fleet",
        "status fleet --output html > status.html",
      ),
    ).addOption(rich()),
  );

  const explain = define(
    root,
    "explain",
    "say why a cluster has each workload, and where each value came from",
    "explain fleet --cluster sfo-1 --input replicas",
    "explain fleet --cluster sfo-1 --field Deployment:spec.replicas",
  )
    .argument("<fleet...>", "files and folders that hold the fleet")
    .requiredOption("--cluster <name>", "the cluster")
    .addOption(repeatable("--workload <name>", "only this workload"))
    .option("--input <name>", "only this input")
    .option("--field <path>", "what last set this output field, as [Kind[/name]:]a.b[0].c")
    .option("--offline", "do not read the cluster's repository")
    .addOption(output("json"))
    .action(async (fleet, options) => (await import("./commands/explain.ts")).explainCommand({ ...options, fleet }));
  withGit(withFunctions(withLocal(explain)));
}

function addAuthoringCommands(root: Command): void {
  const authoring = () => import("./commands/authoring.ts");
  define(root, "init", "write a small fleet that publishes as it stands", "init my-fleet")
    .argument("[dir]", "the fleet's folder", ".")
    .action(async (directory) => (await authoring()).initCommand(directory));
  withGit(
    define(
      root,
      "catalog",
      "list blueprints and classes, or show one's inputs",
      "catalog",
      "catalog web-service",
      "catalog https://git.example.com/blueprints.git",
      "catalog oci://registry.example.com/apps/dashboard",
    )
      .argument("[source]", "a folder, git repository or oci:// repository (default: the fleet's and the shipped ones)")
      .argument("[name]", "the blueprint or class to show")
      .option("--fleet <dir>", "the fleet", ".")
      .option("--ref <ref>", "the branch, tag or commit of a git source, or a registry's tag")
      .addOption(output("json"))
      .action(async (source, name, options) => (await import("./commands/catalog.ts")).catalog(source, name, options)),
  );
  const add = define(
    root,
    "add",
    "add a workload from the catalog to a Topology, asking for what it needs",
    "add web-service",
    "add web-service --selector region=west --set hostname=shop.example.com",
  )
    .argument("<name>", "the blueprint or class")
    .argument("[fleet]", "the fleet's folder")
    .option("--fleet <dir>", "the fleet, if it is not the argument", ".")
    .option("--from <source>", "a folder, git repository or oci:// repository to take it from")
    .option("--ref <ref>", "the branch, tag or commit of a git source, or a registry's tag")
    .option("--topology <name>", "the Topology to add it to, which is made if it is missing")
    .option("--name <name>", "the workload's name")
    .option("--vendor <name>", "the class's vendor")
    .option("-l, --selector <labels>", "the clusters that get it, as in kubectl")
    .addOption(repeatable("--cluster <name>", "a cluster that gets it (repeatable)"))
    .addOption(new Option("--all", "every cluster gets it").conflicts(["selector", "cluster"]))
    .addOption(repeatable("--set <input=value>", "an input's value (repeatable)", false))
    .option("-y, --yes", "ask nothing, even at a terminal")
    .action(async (name, fleet, options) =>
      (await import("./commands/add.ts")).add(name, { ...options, fleet: fleet ?? options.fleet }),
    );
  withGit(withFunctions(add));
  define(
    root,
    "import",
    "convert Porch and Nephio resources, a kubeconfig or Cluster API clusters",
    "import nephio/ --out-dir fleet",
  )
    .argument("<path...>", "files and folders to convert")
    .requiredOption("--out-dir <dir>", "the new fleet's folder")
    .option("--repository-url <url>", "for clusters without a repository; {name} stands for the cluster's name")
    .addOption(agent("--agent <agent>", "read this agent's health through a kubeconfig's contexts"))
    .action(async (paths, options) => (await authoring()).importCommand({ ...options, paths }));
  define(
    root,
    "connect",
    "print a sync agent's configuration for a cluster's repository",
    "connect flux fleet --cluster sfo-1 | kubectl apply -f -",
  )
    .addArgument(new Argument("<agent>").choices(AGENTS))
    .argument("[fleet...]", "files and folders that hold the fleet", ["."])
    .requiredOption("--cluster <name>", "the cluster")
    .option("--secret <name>", "the Secret, on that cluster, with which the agent reads the repository")
    .option("--timeout <duration>", "how long Flux waits for workloads to become healthy (default: 20m)", seconds)
    .action(async (name, fleet, options) => (await authoring()).connectCommand({ ...options, agent: name, fleet }));
  define(root, "schema", "print the JSON Schema for editors", "schema > .schema/topovar.json")
    .addArgument(new Argument("[kind]").choices(["Topology", "Cluster", "WorkloadClass", "WorkloadType", "Blueprint"]))
    .action(async (kind) => (await authoring()).schemaCommand(kind));
}

function addFunctionCommands(root: Command): void {
  const fn = define(
    root,
    "fn",
    "render a kpt package, or be a KRM function",
    "fn render my-package",
    "fn run set-labels < list.yaml",
  );
  withFunctions(
    define(fn, "render", "render one package in place, as kpt fn render does", "fn render my-package")
      .argument("[dir]", "the package's folder", ".")
      .action(async (directory, options) => (await import("./commands/fn-render.ts")).fnRender(directory, options)),
  );
  define(fn, "run", "be one KRM function on standard input and output", "fn run set-labels < list.yaml")
    .argument("[name]", "a built-in function or topology (default: the one that the config's kind names)")
    .action(async (name) => (await import("./commands/fn-run.ts")).fnRun(name));
}

function addControllerCommands(root: Command): void {
  const shared = (command: Command): Command =>
    command
      .option("--inventory-namespace <name>", "share this namespace's Clusters, classes and types with every other")
      .option("--allow-local-repositories", "let resources name paths and file:// URLs on the controller's disk");
  const controller = define(
    root,
    "controller",
    "keep cluster repositories in step with the resources in an API server",
    "controller --kubeconfig ~/.kube/config --namespace fleet",
  )
    .option("--kubeconfig <file>", "the management cluster (default: the one that it runs in)")
    .option("--namespace <name>", "watch only this namespace")
    .option("--interval <duration>", "how often to poll blueprints and repositories (default: 5m)", seconds)
    .option("--health-interval <duration>", "how often to ask clusters during a rollout (default: 15s)", seconds)
    .option("--removal-grace <duration>", "how long a removal must have been wanted (default: 10s)", seconds)
    .option("--listen <host:port>", "where probes and metrics are served (default: 127.0.0.1:8080)")
    .option("--lease-namespace <name>", "where the Lease is kept (default: the one that it runs in)")
    .option("--lease-duration <duration>", "how long a silent leader stays leader (default: 15s)", seconds)
    .option("--watch-timeout <duration>", "how long a watch may last before it is opened again (default: 1m)", seconds)
    .option("--no-leader-election", "run without a Lease, as the only replica")
    .action(async (options) => (await import("./commands/controller.ts")).controller(options));
  withGit(shared(controller));
  shared(
    define(
      root,
      "manifests",
      "print what installs the controller, or the server for Margo devices",
      "manifests --image my-registry.example.com/topovar | kubectl apply -f -",
    )
      .option("--crds", "print only the CustomResourceDefinitions")
      .option("--namespace <name>", "where the controller runs", "topovar-system")
      .option("--watch-namespace <name>", "watch, and get access to, only this namespace")
      .option("--image <image>", "the controller's image", `topovar:${manifest.version}`)
      .option("--replicas <n>", "how many replicas to run", wholeNumber, 1)
      .addOption(repeatable("--inject <plural.group>", "also let it read this kind, for injection (repeatable)"))
      .addOption(
        new Option("--serve <namespace>", "print what installs topovar serve, for this namespace's Clusters").conflicts(
          ["crds", "site", "watchNamespace", "inventoryNamespace", "inject"],
        ),
      )
      .option("--site <namespace/cluster>", "print only the access with which one site reports its health")
      .action(async (options) => (await import("./commands/manifests.ts")).manifestsCommand(options)),
  );
}
