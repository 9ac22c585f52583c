/** A kubeconfig's credential plugin. The library would run it without KUBERNETES_EXEC_INFO, and without any limit. */
import { execFile, type ExecFileException } from 'node:child_process';
import * as z from 'zod';
import { minute } from '../../api/time.ts';

export interface ExecConfig {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  provideClusterInfo?: boolean;
  installHint?: string;
}

const output = z.object({
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});
export type Credential = z.infer<typeof output>['status'];

/** A plugin may wait for someone to log in with a browser. */
const timeLimit = 5 * minute;
const sizeLimit = 4 * 2 ** 20;

function credentialIn(text: string): Credential | undefined {
  try {
    const { status } = output.parse(JSON.parse(text));
    return status.token || (status.clientCertificateData && status.clientKeyData) ? status : undefined;
  } catch {
    return undefined;
  }
}

/** It quotes nothing that a plugin printed, which may hold the credential. */
export class ExecPlugin {
  #asking: Promise<Credential> | undefined;
  #known: Credential | undefined;

  constructor(
    private readonly config: ExecConfig,
    /** What the plugin is told of the cluster, if it asks for that. */
    private readonly cluster: object,
    private readonly timeout = timeLimit,
  ) {}

  /** One without an end is good until the server refuses it. */
  async credential(): Promise<Credential> {
    const ended = Date.parse(this.#known?.expirationTimestamp ?? '') <= Date.now();
    if (this.#known && !ended) return this.#known;
    return (this.#known = await (this.#asking ??= this.#run().finally(() => (this.#asking = undefined))));
  }

  forget(): void {
    this.#known = undefined;
  }

  #run(): Promise<Credential> {
    const { apiVersion, command = '', args, env: own, provideClusterInfo } = this.config;
    const spec = { interactive: false, ...(provideClusterInfo && { cluster: this.cluster }) };
    const env = {
      ...process.env,
      ...Object.fromEntries(own?.map(({ name, value }) => [name, value]) ?? []),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
    };
    const limits = { timeout: this.timeout, maxBuffer: sizeLimit, killSignal: 'SIGKILL' } as const;
    return new Promise((resolve, reject) => {
      const fail = (cause: string): void => reject(new Error(`its credential plugin failed: ${cause}`));
      if (!command) return fail('exec.command is missing');
      execFile(command, args ?? [], { env, ...limits }, (error, stdout) => {
        const credential = error ? undefined : credentialIn(stdout);
        if (credential) resolve(credential);
        else fail(`${command} ${error ? this.#causeOf(error) : 'printed no token, and no certificate with its key'}`);
      }).stdin?.end();
    });
  }

  #causeOf({ code, killed, signal }: ExecFileException): string {
    const hint = this.config.installHint?.replace(/\s+/g, ' ').trim();
    if (code === 'ENOENT') return `was not found${hint ? ` (${hint})` : ''}`;
    if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') return 'printed more than the limit of 4 MiB';
    if (killed) return `did not end within ${this.timeout / 1000} s`;
    return typeof code === 'string' ? `could not be started (${code})` : `ended with ${String(code ?? signal)}`;
  }
}
