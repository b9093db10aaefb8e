export { connectQueue } from "./connection.ts";
export { remoteRunner, withSubmitterDefaults } from "./remote.ts";
export { Submitter } from "./submitter.ts";
export { TaskWorker } from "./worker.ts";
