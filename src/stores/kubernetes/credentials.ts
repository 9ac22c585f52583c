import { existsSync, readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { createSecureContext, type SecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../../runtime/log.ts';
// The package's index would add every generated API class: 70 MiB and half a second.

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
  cluster?: string;
  user?: string;
  /** Whom to impersonate. */
  as?: string;
}

export interface Access {
  agent: http.Agent;
  headers: Record<string, string>;
}

const askAgainAfter = 10_000;

/** Where the API server is and how to log in. Tokens and client certificates that rotate are picked up. */
export class Credentials {
  readonly server: URL;
  /** The context's namespace. */
  readonly namespace: string;
  readonly #config: KubeConfig;
  readonly #files: string[];
  #access: { until: number; value: Promise<Access> } | undefined;
  #pool: { tls: https.AgentOptions; agent: http.Agent } | undefined;

  constructor(private readonly choice: ClusterChoice) {
    this.#files = filesOf(choice.kubeconfig);
    this.#config = load(this.#files);
    if (choice.context) this.#config.setCurrentContext(choice.context);
    for (const part of ['cluster', 'user'] as const) {
      const [name, names] = [choice[part], this.#config[`${part}s`].map((entry) => entry.name)];
      if (name && !names.includes(name))
        throw new Error(`The kubeconfig has no ${part} "${name}". Use one of: ${names.join(', ')}.`);
      if (name) Object.assign(this.#config.getContextObject(this.#config.getCurrentContext()) ?? {}, { [part]: name });
    }
    const cluster = this.#config.getCurrentCluster();
    if (!cluster || !URL.canParse(cluster.server)) {
      const names = this.#config.getContexts().map(({ name }) => name);
      throw new Error(
        `The kubeconfig has no usable context "${choice.context ?? this.#config.getCurrentContext()}". Choose one with --context: ${names.join(', ') || 'it has none'}.`,
      );
    }
    this.server = new URL(cluster.server);
    // The library refuses plain HTTP, which is what `kubectl proxy` serves, unless this is set.
    if (this.server.protocol === 'http:') Object.assign(cluster, { skipTLSVerify: true });
    this.namespace = this.#config.getContextObject(this.#config.getCurrentContext())?.namespace ?? 'default';
  }

  /** The CA of the API server, as PEM. */
  get ca(): string | undefined {
    const { caData, caFile } = this.#config.getCurrentCluster() ?? {};
    if (caData) return Buffer.from(caData, 'base64').toString();
    return caFile && existsSync(caFile) ? readFileSync(caFile, 'utf8') : undefined;
  }

  access(): Promise<Access> {
    if (!this.#access || performance.now() > this.#access.until) {
      this.#access = { until: performance.now() + askAgainAfter, value: this.#ask() };
    }
    return this.#access.value;
  }

  /** The server turned the credential down. */
  forget(): void {
    this.#access = undefined;
  }

  /** The library drops `tokenFile` when it reads a kubeconfig. */
  async #tokenFile(): Promise<string | undefined> {
    for (const file of this.#files) {
      const text = readFileSync(file, 'utf8');
      if (!text.includes('tokenFile')) continue;
      const { users } = (await import('yaml')).default.parse(text, { logLevel: 'error' }) as {
        users?: { name: string; user?: { tokenFile?: string } }[];
      };
      const path = users?.find(({ name }) => name === this.#config.getCurrentUser()?.name)?.user?.tokenFile;
      if (path) return resolve(dirname(file), path);
    }
    return undefined;
  }

  async #ask(): Promise<Access> {
    const options: https.RequestOptions = {};
    try {
      await this.#config.applyToHTTPSOptions(options);
      const tokenFile = await this.#tokenFile();
      if (tokenFile)
        options.headers = { ...options.headers, Authorization: `Bearer ${readFileSync(tokenFile, 'utf8')}` };
    } catch (error) {
      // What a credential plugin printed may hold the credential, so only a file error is passed on.
      const detail = error instanceof Error && 'syscall' in error ? error.message : 'its credential plugin failed';
      // eslint-disable-next-line preserve-caught-error
      throw new Error(`Cannot log in with the kubeconfig: ${detail}. Check it with "kubectl auth whoami".`);
    }
    const { ca, cert, key, servername, rejectUnauthorized = true } = options;
    const tls = { ca, cert, key, servername, rejectUnauthorized };
    if (!this.#pool || !isDeepStrictEqual(this.#pool.tls, tls)) {
      const pooling = { keepAlive: true, timeout: 60_000 };
      const direct =
        this.server.protocol === 'http:'
          ? new http.Agent(pooling)
          : new https.Agent({ ...tls, ...pooling, secureContext: contextOf(tls) });
      // It serves one server. By default, the name of its pool is made anew for each request, from the CA and the key.
      direct.getName = () => 'api';
      this.#pool = { tls, agent: this.#config.getCurrentCluster()?.proxyUrl ? (options.agent as http.Agent) : direct };
    }
    const headers = { ...(options.headers as Record<string, string> | undefined) };
    if (options.auth) headers.Authorization = `Basic ${Buffer.from(options.auth).toString('base64')}`;
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    if (this.choice.as) headers['Impersonate-User'] = this.choice.as;
    return { agent: this.#pool.agent, headers };
  }
}

/** Connections share it. Otherwise each one would parse the CA and the key again. */
function contextOf(tls: https.AgentOptions): SecureContext {
  try {
    return createSecureContext(tls);
  } catch (error) {
    throw new Error(
      `Cannot log in with the kubeconfig: client-certificate and client-key must be PEM and belong together (${messageOf(error)}). Check it with "kubectl auth whoami".`,
      { cause: error },
    );
  }
}

/** The kubeconfigs that kubectl would read. In a Pod there may be none. */
function filesOf(named: string | undefined): string[] {
  if (named !== undefined) return [named];
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const found = (listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')]).filter((file) => existsSync(file));
  if (found.length > 0 || (listed.length === 0 && process.env.KUBERNETES_SERVICE_HOST)) return found;
  throw new Error('There is no kubeconfig. Pass --kubeconfig FILE or set KUBECONFIG; for a folder, pass --out.');
}

function read(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file, { onInvalidEntry: 'filter' });
  } catch (error) {
    // A YAML error quotes the lines around it, and those may hold a token.
    const detail = error instanceof Error && 'syscall' in error ? error.message : 'it is not a valid kubeconfig';
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`Cannot read ${file}: ${detail}.`);
  }
  return config;
}

/** As with kubectl, the first file to set something wins. */
function load(files: string[]): KubeConfig {
  const config = new KubeConfig();
  const parts = files.map(read);
  if (parts.length === 0) config.loadFromCluster();
  else {
    config.loadFromOptions({
      clusters: parts.flatMap((part) => part.clusters),
      users: parts.flatMap((part) => part.users),
      contexts: parts.flatMap((part) => part.contexts),
      currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
    });
  }
  return config;
}
