/** Takes the messages that wait on a port, without a turn of the event loop. */
export function* pendingOn<Message>(port: MessagePort): Generator<Message> {
  // Not an import, which would cost each thread over a millisecond at its start.
  const { receiveMessageOnPort } = require("node:worker_threads") as typeof import("node:worker_threads");
  for (let next; (next = receiveMessageOnPort(port));) yield next.message as Message;
}
