import { existsSync, readFileSync } from 'node:fs';
import type https from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { createSecureContext, type SecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
// The package's index would add every generated API class: 70 MiB and half a second.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../../runtime/log.ts';
import { parseProxy, proxyFor, type Proxy } from '../../runtime/net/proxy.ts';
import { routeFor } from '../../runtime/net/route-for.ts';
import { agentFor, directRoute, type Route } from '../../runtime/net/route.ts';
import type { ExecConfig, ExecPlugin } from './exec-plugin.ts';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
  cluster?: string;
  user?: string;
  /** Whom to impersonate. */
  as?: string;
}

export interface Access {
  route: Route;
  headers: Record<string, string>;
}

/** The parts of a kubeconfig that the library drops. */
interface Unread {
  users?: { name: string; user?: { tokenFile?: string } }[];
  clusters?: { name: string; cluster?: { extensions?: { name: string; extension?: unknown }[] } }[];
}

const execExtension = 'client.authentication.k8s.io/exec';
const askAgainAfter = 10_000;

/** Where the API server is and how to log in. Tokens and client certificates that rotate are picked up. */
export class Credentials {
  readonly server: URL;
  /** The context's namespace. */
  readonly namespace: string;
  readonly proxy: Proxy | undefined;
  readonly #config: KubeConfig;
  readonly #files: string[];
  #access: { until: number; value: Promise<Access> } | undefined;
  #pool: { tls: https.AgentOptions; route: Route } | undefined;
  /** Loads the credential plugin, if the user has one. */
  readonly #loadPlugin: (() => Promise<ExecPlugin>) | undefined;
  #plugin: Promise<ExecPlugin> | undefined;
  #refused = false;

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
    // As with kubectl, proxy-url is obeyed even for loopback, which then means the far end of a tunnel.
    const { proxyUrl } = cluster;
    this.proxy = proxyUrl ? parseProxy(proxyUrl, "the kubeconfig's proxy-url") : proxyFor(this.server);
    const user = this.#config.getCurrentUser();
    const exec = user?.exec as ExecConfig | undefined;
    // As with kubectl, a token that is written there outranks the plugin.
    if (exec && !user?.token) this.#loadPlugin = () => this.#pluginOf(exec, proxyUrl);
    // The library is to see to neither.
    Object.assign(cluster, { proxyUrl: undefined });
    Object.assign(user ?? {}, { exec: undefined });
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
    this.#refused = true;
  }

  /** The kubeconfigs that hold `word`, whole. */
  async #filesWith(word: string): Promise<(Unread & { file: string })[]> {
    const found = [];
    for (const file of this.#files) {
      const text = readFileSync(file, 'utf8');
      if (!text.includes(word)) continue;
      found.push({ ...((await import('yaml')).default.parse(text, { logLevel: 'error' }) as Unread), file });
    }
    return found;
  }

  async #tokenFile(): Promise<string | undefined> {
    for (const { file, users } of await this.#filesWith('tokenFile')) {
      const path = users?.find(({ name }) => name === this.#config.getCurrentUser()?.name)?.user?.tokenFile;
      if (path) return resolve(dirname(file), path);
    }
    return undefined;
  }

  async #pluginOf(exec: ExecConfig, proxyUrl: string | undefined): Promise<ExecPlugin> {
    const { name, server, tlsServerName, skipTLSVerify } = this.#config.getCurrentCluster() ?? {};
    const clusters = (await this.#filesWith(execExtension)).flatMap((whole) => whole.clusters ?? []);
    const extensions = clusters.find((entry) => entry.name === name)?.cluster?.extensions;
    const { ca } = this;
    return new (await import('./exec-plugin.ts')).ExecPlugin(exec, {
      server,
      'tls-server-name': tlsServerName,
      'insecure-skip-tls-verify': skipTLSVerify || undefined,
      'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
      'proxy-url': proxyUrl,
      config: extensions?.find((entry) => entry.name === execExtension)?.extension,
    });
  }

  async #applyPlugin(options: https.RequestOptions): Promise<void> {
    const plugin = await (this.#plugin ??= this.#loadPlugin?.());
    if (!plugin) return;
    if (this.#refused) plugin.forget();
    this.#refused = false;
    const credential = await plugin
      .credential()
      .catch((error: unknown) => Promise.reject(cannotLogIn(messageOf(error))));
    const { token, clientCertificateData: cert, clientKeyData: key } = credential;
    if (token) options.headers = { ...options.headers, Authorization: `Bearer ${token}` };
    if (cert && key) Object.assign(options, { cert, key });
  }

  async #routeWith(tls: https.AgentOptions): Promise<Route> {
    const { protocol } = this.server;
    const secure = protocol === 'http:' ? {} : { ...tls, secureContext: contextOf(tls) };
    const options = { ...secure, keepAlive: true, timeout: 60_000 };
    if (this.proxy) return routeFor(protocol, options, this.proxy);
    const agent = agentFor(protocol, options);
    // It serves one server. By default, the name of its pool is made anew for each request, from the CA and the key.
    agent.getName = () => 'api';
    return directRoute(agent);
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
      throw cannotLogIn(detail);
    }
    await this.#applyPlugin(options);
    const { ca, cert, key, servername, rejectUnauthorized = true } = options;
    const tls = { ca, cert, key, servername, rejectUnauthorized };
    if (!this.#pool || !isDeepStrictEqual(this.#pool.tls, tls)) this.#pool = { tls, route: await this.#routeWith(tls) };
    const headers = { ...(options.headers as Record<string, string> | undefined) };
    if (options.auth) headers.Authorization = `Basic ${Buffer.from(options.auth).toString('base64')}`;
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    if (this.choice.as) headers['Impersonate-User'] = this.choice.as;
    return { route: this.#pool.route, headers };
  }
}

const cannotLogIn = (cause: string): Error =>
  new Error(`Cannot log in with the kubeconfig: ${cause}. Check it with "kubectl auth whoami".`);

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
  for (const user of config.users) {
    const exec = user.exec as ExecConfig | undefined;
    // A bare name is looked for on PATH.
    if (exec?.command?.includes(sep)) exec.command = resolve(dirname(file), exec.command);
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
