import { MODES } from "../safety/permissions/permission-rules.ts";
import { choice, text } from "./schemas.ts";
import { EVERYWHERE, list, option, settingGroup, toggle } from "./setting.ts";

export const SAFETY_SETTINGS = settingGroup("Safety", EVERYWHERE, {
  mode: option(() => choice(MODES), {
    value: "MODE",
    help: "What tools may do: read-only, workspace or full",
    task: "replace",
    default: "workspace",
  }),
  network: toggle({ help: "Let commands reach the network", task: "replace" }),
  allowHosts: list(text, {
    flag: "allow-host",
    value: "NAME",
    help: "Let commands reach a host, such as pypi.org or *.example.com",
    task: "subset",
  }),
  allowPorts: list(text, {
    flag: "allow-port",
    value: "N[-M]",
    help: "Let commands reach a service on this machine",
    task: "subset",
  }),
  allow: list(text, {
    value: "RULE",
    help: "Approve calls beforehand, such as 'bash(npm install *)'",
    task: "subset",
    expand: false,
  }),
  deny: list(text, { value: "RULE", help: "Refuse calls, whatever else allows them", task: "add", expand: false }),
  addDirs: list(text, {
    flag: "add-dir",
    value: "DIR",
    help: "Let tools write in another directory too",
    path: true,
  }),
  passEnv: list(text, {
    flag: "env",
    value: "NAME",
    help: "Pass a variable that looks like a secret on to commands",
    task: "subset",
  }),
  setupEnv: list(text, { value: "NAME", help: "Give a secret variable to --setup alone", scope: ["many", "replay"] }),
});
