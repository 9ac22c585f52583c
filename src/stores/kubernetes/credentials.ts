import { existsSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
// The package's index would add every generated API class: 70 MiB and half a second.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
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
  #access: { until: number; value: Promise<Access> } | undefined;
  #pool: { tls: https.AgentOptions; agent: http.Agent } | undefined;

  constructor(choice: ClusterChoice) {
    this.#config = load(choice.kubeconfig);
    if (choice.context) this.#config.setCurrentContext(choice.context);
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

  async #ask(): Promise<Access> {
    const options: https.RequestOptions = {};
    try {
      await this.#config.applyToHTTPSOptions(options);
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
        this.server.protocol === 'http:' ? new http.Agent(pooling) : new https.Agent({ ...tls, ...pooling });
      this.#pool = { tls, agent: this.#config.getCurrentCluster()?.proxyUrl ? (options.agent as http.Agent) : direct };
    }
    const headers = { ...(options.headers as Record<string, string> | undefined) };
    if (options.auth) headers.Authorization = `Basic ${Buffer.from(options.auth).toString('base64')}`;
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    return { agent: this.#pool.agent, headers };
  }
}

function load(file: string | undefined): KubeConfig {
  const config = new KubeConfig();
  const source = file ?? (process.env.KUBECONFIG || join(homedir(), '.kube', 'config'));
  const configured = file !== undefined || Boolean(process.env.KUBECONFIG) || existsSync(source);
  if (!configured && !process.env.KUBERNETES_SERVICE_HOST) {
    throw new Error('No cluster is configured. Pass --kubeconfig FILE or set KUBECONFIG; for a folder, pass --out.');
  }
  try {
    if (file !== undefined) config.loadFromFile(file);
    else if (configured) config.loadFromDefault();
    else config.loadFromCluster();
  } catch (error) {
    // A YAML error quotes the lines around it, and those may hold a token.
    const detail = error instanceof Error && 'syscall' in error ? error.message : 'it is not a valid kubeconfig';
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`Cannot read ${source}: ${detail}.`);
  }
  return config;
}
