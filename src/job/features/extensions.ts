import { UsageError } from "../../core/errors.ts";
import { extensionRoots, manifestsBelow, MODEL_BACKEND } from "../../extensions/discovery.ts";
import type { Feature } from "../feature.ts";

export const extensionsFeature: Feature = async (job) => {
  const { isolated, project, commands, model } = job.settings;
  const roots = isolated ? [] : extensionRoots(job.host.env, project.phiDir);
  if (job.host.extensions || roots.some((root) => manifestsBelow(root).length > 0)) {
    return (await import("./extensions-part.ts")).extensionsPart(job);
  }
  const wanted = commands[0] ?? (model?.startsWith(`${MODEL_BACKEND}/`) ? model : undefined);
  if (wanted) throw new UsageError(`${wanted} needs an extension, and none is loaded. See phi plugin list.`);
  return undefined;
};
