import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../runtime/log.ts';
import { measured } from '../../runtime/measures.ts';
import { describeFailure, describeTimeout, serverOf } from '../../runtime/net/failures.ts';
import type { Change, Fields, Kind, Page, Ref, Resource, Selection, Store } from '../../runtime/store.ts';
import { fieldManager, StoreError, unlessGone } from '../../runtime/store.ts';
import type { Credentials } from './credentials.ts';
import { changeOf, errorOfReply, largestObject, lineReader, parseReply, tooLarge } from './replies.ts';

interface Call {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  accept?: string;
  timeout?: number;
  signal?: AbortSignal;
}

/** The server ends a watch a little before we would, so only a connection that went silent meets our limit. */
export const timeoutsFor = (serverWatch = 290_000): { request: number; serverWatch: number; watch: number } => ({
  request: Math.min(30_000, 2 * serverWatch),
  serverWatch,
  watch: serverWatch + Math.min(5_000, serverWatch),
});
const throttledTries = 4;
const trustCure = "Check the kubeconfig's server and certificate-authority.";
/** A page is held several times over while it is read, and 250 of a Bundle's targets can be 200 MiB. */
const pageBytes = 2 * 2 ** 20;
/** By default the server parses a body once more, to warn of unknown fields in a header that nobody here reads. */
const writing = { fieldManager, fieldValidation: 'Ignore' };

const serviceAccountKind: Kind = {
  apiVersion: 'v1',
  kind: 'ServiceAccount',
  plural: 'serviceaccounts',
  namespaced: true,
};

interface Review {
  token?: string;
  userInfo?: { username?: string };
}

export class KubernetesStore implements Store {
  constructor(
    private readonly credentials: Credentials,
    private readonly timeouts = timeoutsFor(),
  ) {}

  async list(kind: Kind, selection: Selection, page: { limit?: number; after?: string } = {}): Promise<Page> {
    const { limit = 0, after } = page;
    const query = { limit: page.limit?.toString(), continue: after };
    const chunks: Buffer[] = [];
    let bytes = 0;
    const isTooLarge = (): boolean => limit > 1 && bytes > 2 * pageBytes;
    try {
      await this.#send(selecting(kind, selection, query, 'PartialObjectMetadataList'), (chunk) => {
        bytes += chunk.length;
        if (isTooLarge()) throw new Error('The page is too large.');
        if (limit === 1 && bytes > largestObject) throw tooLarge();
        chunks.push(chunk);
      });
    } catch (error) {
      if (!isTooLarge()) throw error;
      chunks.length = 0;
      return this.list(kind, selection, { limit: Math.ceil(limit / 64), after });
    }
    const { items, metadata } = parseReply(Buffer.concat(chunks).toString()) as {
      items: Resource[] | null;
      metadata: { resourceVersion: string; continue?: string };
    };
    const fitting = items?.length ? Math.ceil((items.length * pageBytes) / bytes) : undefined;
    return {
      items: items ?? [],
      version: metadata.resourceVersion,
      next: metadata.continue || undefined,
      limit: fitting,
    };
  }

  async watch(
    kind: Kind,
    selection: Selection,
    version: string,
    report: (change: Change) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const timeoutSeconds = String(Math.ceil(this.timeouts.serverWatch / 1000));
    const query = { watch: 'true', resourceVersion: version, allowWatchBookmarks: 'true', timeoutSeconds };
    const call = {
      ...selecting(kind, selection, query, 'PartialObjectMetadata'),
      timeout: this.timeouts.watch,
      signal,
    };
    const read = lineReader((line) => report(changeOf(line)));
    try {
      await this.#send(call, read);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async get(kind: Kind, ref: Ref): Promise<Resource | undefined> {
    return (await this.#json({ method: 'GET', path: pathOf(kind, ref) }).catch(unlessGone)) as Resource | undefined;
  }

  async create(kind: Kind, object: Resource): Promise<Resource> {
    const body = { ...object, apiVersion: kind.apiVersion, kind: kind.kind };
    const path = pathOf(kind, { namespace: object.metadata.namespace });
    return (await this.#json({ method: 'POST', path, query: writing, body })) as Resource;
  }

  async patch(kind: Kind, ref: Ref, body: Fields, part?: 'status'): Promise<Resource> {
    const path = pathOf(kind, ref) + (part ? `/${part}` : '');
    return (await this.#json({ method: 'PATCH', path, query: writing, body })) as Resource;
  }

  async delete(kind: Kind, ref: Ref & { uid?: string }): Promise<void> {
    const body = { propagationPolicy: 'Background', preconditions: { uid: ref.uid } };
    await this.#json({ method: 'DELETE', path: pathOf(kind, ref), body }).catch(unlessGone);
  }

  /** What the server says of an API group, or of one of its versions. */
  discover(groupOrVersion: string): Promise<unknown> {
    return this.#json({ method: 'GET', path: `/apis/${groupOrVersion}` });
  }

  /** For an aggregated API, whose bodies need not be of the group in the path. */
  post(path: string, body: object, limits: Pick<Call, 'timeout' | 'signal'>): Promise<unknown> {
    return this.#json({ method: 'POST', path: `/apis/${path}`, body, ...limits });
  }

  /** A token of a service account that lasts ten minutes, the least there is. It is never one of our own account. */
  async requestToken({ namespace = '', name }: Ref, audiences: string[]): Promise<string> {
    const apiVersion = 'authentication.k8s.io/v1';
    const post = async (path: string, body: Fields): Promise<Review> =>
      ((await this.#json({ method: 'POST', path, body: { apiVersion, ...body } })) as { status: Review }).status;
    const { userInfo } = await post(`/apis/${apiVersion}/selfsubjectreviews`, { kind: 'SelfSubjectReview' });
    if (userInfo?.username === `system:serviceaccount:${namespace}:${name}`)
      throw new StoreError('Refused', "It is the operator's own. Name an account that is only for this issuer.");
    const path = `${pathOf(serviceAccountKind, { namespace, name })}/token`;
    const { token = '' } = await post(path, { kind: 'TokenRequest', spec: { audiences, expirationSeconds: 600 } });
    return token;
  }

  async #json(call: Call): Promise<unknown> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    await this.#send(call, (chunk) => {
      if ((bytes += chunk.length) > largestObject) throw tooLarge();
      chunks.push(chunk);
    });
    return parseReply(Buffer.concat(chunks).toString());
  }

  async #send(call: Call, take: (chunk: Buffer) => void): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const exchange = this.#exchange(call, take);
      const { status, retryAfter, errorBody } = await (call.query?.watch ? exchange : measured('kubernetes', exchange));
      if (status < 300) return;
      if (status === 401) this.credentials.forget();
      // The token may have been replaced since it was read.
      if (status === 401 && attempt === 1) continue;
      if (status !== 429 || attempt === throttledTries) throw errorOfReply(status, errorBody);
      await delay(Math.min(Math.max(retryAfter, 0), 5) * 1000);
    }
  }

  /** Streams a good reply to `take`, and returns any other. */
  async #exchange(
    { method, path, query = {}, body, accept = 'application/json', timeout = this.timeouts.request, signal }: Call,
    take: (chunk: Buffer) => void,
  ): Promise<{ status: number; retryAfter: number; errorBody: string }> {
    const { server } = this.credentials;
    const { route, headers: login } = await this.credentials.access();
    const url = new URL(server.pathname.replace(/\/$/, '') + path, server);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, value);
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      ...login,
      Accept: accept,
      'User-Agent': fieldManager,
      'Content-Type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      'Content-Length': Buffer.byteLength(payload),
    };
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise((resolve, reject) => {
        const attempt = route(url, { method, headers, signal });
        const { request } = attempt;
        const end = (error: StoreError): void => {
          reject(error);
          request.destroy();
        };
        const fail = (error: unknown): void => {
          const cause = `The connection to ${serverOf(attempt)} failed: ${messageOf(error)}`;
          end(error instanceof StoreError ? error : new StoreError('Unavailable', cause));
        };
        timer = setTimeout(() => {
          if (attempt.hop === 'server') fail(`no end to the reply after ${timeout / 1000} s`);
          else end(new StoreError('Unavailable', describeTimeout(attempt, timeout)));
        }, timeout);
        request.on('error', (error) => {
          if (attempt.hop === 'server') fail(error);
          else end(new StoreError('Unavailable', describeFailure(attempt, error, trustCure)));
        });
        request.on('response', (response) => {
          const status = response.statusCode ?? 500;
          let errorBody = '';
          response.on('error', fail).on('data', (chunk: Buffer) => {
            try {
              if (status >= 300) errorBody += chunk.toString();
              else if (!request.destroyed) take(chunk);
              if (errorBody.length > largestObject) throw tooLarge();
            } catch (error) {
              fail(error);
            }
          });
          response.on('end', () =>
            resolve({ status, errorBody, retryAfter: Number(response.headers['retry-after']) || 1 }),
          );
        });
        request.end(payload);
      });
    } finally {
      clearTimeout(timer);
    }
  }
}

function pathOf({ apiVersion, plural, namespaced }: Kind, { namespace, name }: Partial<Ref>): string {
  const scope = namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  const object = name ? `/${encodeURIComponent(name)}` : '';
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}${scope}/${plural}${object}`;
}

function selecting(
  kind: Kind,
  { namespace, name, label, metadataOnly }: Selection,
  query: Call['query'],
  as: string,
): Call {
  return {
    method: 'GET',
    path: pathOf(kind, { namespace }),
    query: {
      ...query,
      fieldSelector: name && `metadata.name=${name}`,
      labelSelector: label && `${label.present ? '' : '!'}${label.key}${label.value ? `=${label.value}` : ''}`,
    },
    accept: metadataOnly ? `application/json;as=${as};g=meta.k8s.io;v=v1` : undefined,
  };
}
