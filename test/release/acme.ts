/** An ACME CA and a DNS provider whose whole state is one JSON value, so that an order can go on years later. */
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { calculateJwkThumbprint, flattenedVerify, importJWK } from 'jose';
import { until } from '../support/processes.ts';
import { openssl } from '../support/x509.ts';
import { address, origin } from './acme-access.js';
import { pairAt, signAt } from './dated.ts';

export const directoryUrl = `${origin}/directory`;

/** The names for which it is slow or fails, and whether it takes no account. */
const noFaults = () => ({ validating: [], refused: [], limited: [], undeletable: [], closed: false });
const problem = (status, code, headers) => ({ status, headers, body: { type: `urn:ietf:params:acme:error:${code}` } });
const decoded = (text) => JSON.parse(Buffer.from(text, 'base64url').toString() || 'null');

export class Acme {
  /** The names that this process was asked to order, whatever it answered. */
  ordered = [];
  requests = 0;
  #server = createServer((request, response) => void this.#answer(request, response));

  constructor(
    world,
    state = { ca: pairAt(world.now, 'Public CA'), accounts: [], orders: [], records: [], faults: noFaults() },
  ) {
    this.world = world;
    this.state = state;
  }

  get faults() {
    return this.state.faults;
  }

  recover() {
    this.state.faults = noFaults();
  }

  /** Waits its turn, if another run of the tests has the address. */
  listen = () => until(() => once(this.#server.listen(address), 'listening'));

  async close() {
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }

  async #answer(request, response) {
    if (request.url === '/dns') return response.writeHead(this.#changeDns(request.method, await json(request))).end();
    const nonce = `nonce-${++this.requests}`;
    const { status = 200, headers, body } = await this.#route(request).catch(() => problem(400, 'malformed'));
    response.writeHead(status, { 'replay-nonce': nonce, connection: 'close', ...headers });
    response.end(typeof body === 'object' ? JSON.stringify(body) : body);
  }

  #changeDns(method, { name, value }) {
    const isAdded = method === 'PUT';
    if (!isAdded && this.faults.undeletable.includes(name.replace('_acme-challenge.', ''))) return 503;
    this.state.records = this.state.records.filter((record) => record !== `${name} ${value}`);
    if (isAdded) this.state.records.push(`${name} ${value}`);
    return 200;
  }

  async #route(request) {
    const [, resource, id] = request.url.split('/');
    if (resource === 'nonce') return {};
    if (resource === 'directory')
      return { body: { newNonce: `${origin}/nonce`, newAccount: `${origin}/account`, newOrder: `${origin}/order` } };

    const jws = await json(request);
    const { jwk, kid, alg } = decoded(jws.protected);
    const key = jwk ?? this.state.accounts[kid.split('/').at(-1)];
    await flattenedVerify(jws, await importJWK(key, alg));
    const [payload, account] = [decoded(jws.payload), await calculateJwkThumbprint(key)];
    if (resource === 'account') return this.#register(key);
    if (id === undefined) return this.#place(payload.identifiers[0].value, account);

    const order = this.state.orders[id];
    if (order.account !== account) return problem(403, 'unauthorized');
    if (resource === 'challenge') order.accepted = true;
    this.#validate(order);
    if (resource === 'finalize') this.#issue(order, payload.csr);
    if (resource === 'certificate') return { body: order.certificate };
    return { body: ['order', 'finalize'].includes(resource) ? this.#order(id) : this.#authorization(id) };
  }

  #register(key) {
    if (this.faults.closed) return problem(403, 'unauthorized');
    const { accounts } = this.state;
    if (!accounts.some(({ n }) => n === key.n)) accounts.push(key);
    const location = `${origin}/account/${accounts.findIndex(({ n }) => n === key.n)}`;
    return { headers: { location }, body: { status: 'valid' } };
  }

  #place(name, account) {
    this.ordered.push(name);
    if (this.faults.refused.includes(name)) return problem(403, 'rejectedIdentifier');
    if (this.faults.limited.includes(name)) return problem(429, 'rateLimited', { 'retry-after': '10800' });
    const id = this.state.orders.length;
    this.state.orders.push({ name, account, token: `token-${id}`, status: 'pending' });
    return { status: 201, headers: { location: `${origin}/order/${id}` }, body: this.#order(id) };
  }

  #validate(order) {
    const { name, token, account, accepted, status } = order;
    if (status !== 'pending' || !accepted || this.faults.validating.includes(name)) return;
    const record = `_acme-challenge.${name} ${hash('sha256', `${token}.${account}`, 'base64url')}`;
    order.status = this.state.records.includes(record) ? 'ready' : 'invalid';
  }

  #issue(order, csr) {
    if (order.status !== 'ready') throw new Error('The order is not ready.');
    const pem = openssl(['req', '-inform', 'DER'], Buffer.from(csr, 'base64url'));
    Object.assign(order, { status: 'valid', certificate: signAt(this.world.now, pem, this.state.ca) });
  }

  #order(id) {
    const { status, certificate } = this.state.orders[id];
    return {
      status,
      authorizations: [`${origin}/authorization/${id}`],
      finalize: `${origin}/finalize/${id}`,
      certificate: certificate && `${origin}/certificate/${id}`,
    };
  }

  #authorization(id) {
    const { name, token, status: reached } = this.state.orders[id];
    const status = reached === 'ready' ? 'valid' : reached;
    const challenge = { type: 'dns-01', url: `${origin}/challenge/${id}`, token, status };
    return { status, identifier: { type: 'dns', value: name }, challenges: [challenge] };
  }
}
