const plain = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** An OTLP/HTTP collector on loopback. Declare it with `using`. */
export function collector(respond = () => Response.json({})) {
  const requests = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      requests.push({
        path: new URL(request.url).pathname,
        headers: request.headers.toJSON(),
        body: await request.text(),
      });
      return respond();
    },
  });
  const spansOf = ({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({ ...span, attributes: plain(span.attributes), resource: plain(resource.attributes) }));
  return {
    url: server.url.origin,
    requests,
    /** In the order in which they ended. */
    spans: () => requests.flatMap(({ body }) => JSON.parse(body).resourceSpans.flatMap(spansOf)),
    [Symbol.dispose]: () => void server.stop(true),
  };
}
