/** As much of an API server as the operator needs. A real one takes no uid from a recording, and has its own clock. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { idOf, keyOf, kinds, merged } from './manifests.ts';
import { second } from './time.ts';

const route = /^\/apis?\/((?:[^/]+\/)??v\d\w*)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(\/status)?$/;
const failure = (code, message) => [code, { kind: 'Status', code, message }];

/** As an API server returns a custom object. Hashes that are stored depend on the order of fields. */
function sorted(value) {
  const inOrder = (fields) => Object.fromEntries(Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1)));
  return JSON.parse(JSON.stringify(value), (_, field) => (field?.constructor === Object ? inOrder(field) : field));
}

export class ApiServer {
  /** By `idOf`. */
  objects = new Map();
  /** What clients wrote, as "Secret default/api". */
  writes = [];
  events = [];
  #history = [];
  #watches = new Set();
  #server = createServer({ keepAliveTimeout: 0 }, (request, response) => void this.#answer(request, response));

  constructor(now) {
    this.now = now;
  }

  async listen() {
    if (!this.#server.listening) await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  /** For each open watch, the client's port and the bytes that it was sent. */
  get sent() {
    return [...this.#watches].map(({ socket }) => `${socket.remotePort}:${socket.bytesWritten}`);
  }

  endOldWatches() {
    for (const watch of this.#watches) if (watch.until <= this.now() && this.#watches.delete(watch)) watch.end();
  }

  /** Takes an object as it is, with its uid, generation and status. */
  put(object) {
    const after = this.#announce(this.objects.get(idOf(object)), object);
    this.objects.set(idOf(after), after);
    return after;
  }

  create(object) {
    const metadata = { uid: randomUUID(), creationTimestamp: this.#timestamp(), generation: object.spec && 1 };
    return this.put(merged({ ...object, status: undefined }, { metadata }));
  }

  update(before, changed) {
    const after = sorted(changed);
    if (isDeepStrictEqual(before, after)) return before;
    if (!isDeepStrictEqual(before.spec, after.spec)) after.metadata.generation++;
    return after.metadata.deletionTimestamp && !after.metadata.finalizers?.length ? this.#drop(after) : this.put(after);
  }

  delete(object) {
    const { finalizers = [], deletionTimestamp = this.#timestamp() } = object.metadata;
    if (finalizers.length === 0) return this.#drop(object);
    return this.update(object, merged(object, { metadata: { deletionTimestamp } }));
  }

  /** With all that it alone owned. */
  #drop(object) {
    this.objects.delete(idOf(object));
    this.#announce(object, undefined);
    const exists = ({ uid }) => [...this.objects.values()].some(({ metadata }) => metadata.uid === uid);
    for (const one of this.objects.values()) {
      const owners = one.metadata.ownerReferences ?? [];
      if (owners.length > 0 && !owners.some(exists)) this.delete(one);
    }
    return object;
  }

  #announce(...states) {
    const metadata = { resourceVersion: String(this.#history.length + 1) };
    const [before, after] = states.map((one) => one && sorted(merged(one, { metadata })));
    this.#history.push({ before, after });
    for (const watch of this.#watches) watch.report({ before, after });
    return after;
  }

  #timestamp() {
    return new Date(this.now()).toISOString().replace(/\.\d+/, '');
  }

  async #answer(request, response) {
    const body = JSON.parse((await text(request)) || '{}');
    const { pathname, searchParams: query } = new URL(request.url, 'http://api');
    const [, apiVersion, namespace, plural, name, part] = route.exec(decodeURIComponent(pathname)) ?? [];
    const { kind } = Object.values(kinds).find((one) => one.apiVersion === apiVersion && one.plural === plural) ?? {};
    const [, without, label] = /^(!?)(.*)/.exec(query.get('labelSelector') ?? '');
    const isSelected = (one) =>
      one?.apiVersion === apiVersion &&
      one.kind === kind &&
      (!namespace || one.metadata.namespace === namespace) &&
      (!label || label in (one.metadata.labels ?? {}) === !without);
    const view = (one) => (request.headers.accept.includes('PartialObjectMetadata') ? { metadata: one.metadata } : one);
    const reply = (code, value) => response.writeHead(code).end(JSON.stringify(value));

    if (plural === 'events') return (this.events.push(body), reply(201, body));
    if (query.has('watch')) return this.#watch(response, query, isSelected, view);
    if (request.method === 'GET' && !name) {
      const items = [...this.objects.values()].filter(isSelected).map(view);
      return reply(200, { items, metadata: { resourceVersion: String(this.#history.length) } });
    }
    const metadata = { namespace, name: name ?? body.metadata.name };
    if (request.method !== 'GET') this.writes.push(`${kind} ${keyOf(metadata)}`);
    reply(...this.#act(request.method, this.objects.get(idOf({ apiVersion, kind, metadata })), body, part));
  }

  #act(method, found, body, part) {
    if (method === 'POST') return found ? failure(409, 'It exists.') : [201, this.create(body)];
    if (!found) return failure(404, 'It does not exist.');
    if (method === 'GET') return [200, found];
    const { uid, resourceVersion } = { ...found.metadata, ...body.preconditions, ...body.metadata };
    if (uid !== found.metadata.uid || resourceVersion !== found.metadata.resourceVersion)
      return failure(409, 'It has changed.');
    if (method === 'DELETE') return [200, this.delete(found)];
    const { status = found.status, ...rest } = body;
    return [200, this.update(found, merged(found, part ? { status } : rest))];
  }

  #watch(response, query, isSelected, view) {
    const send = (type, one) => response.write(`${JSON.stringify({ type, object: view(one) })}\n`);
    const watch = {
      socket: response.socket,
      until: this.now() + query.get('timeoutSeconds') * second,
      end: () => response.end(),
      report({ before, after }) {
        if (isSelected(after)) send(isSelected(before) ? 'MODIFIED' : 'ADDED', after);
        else if (isSelected(before)) send('DELETED', before);
      },
    };
    response.on('close', () => this.#watches.delete(watch)).flushHeaders();
    this.#history.slice(Number(query.get('resourceVersion'))).forEach(watch.report);
    this.#watches.add(watch);
  }
}
