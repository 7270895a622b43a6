import { Option } from "commander";

export function configOption(): Option {
  return new Option("-c, --config <file>", "the config file").default("./onceover.yaml");
}

export function jsonOption(): Option {
  return new Option("--json", "print JSON, errors included");
}
