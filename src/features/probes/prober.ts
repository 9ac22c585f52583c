/** Takes one look at the servers of one probe. */
import { hash } from 'node:crypto';
import { hostAndPort, type Probe } from '../../api/probes.ts';
import { isCompromised } from '../../core/ca/compromise.ts';
import type { SecretRecord } from '../../core/secret/record.ts';
import { certFromBase64, type Cert } from '../../pki/cert.ts';
import { failedWith } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { serversBehind, type Server } from './endpoints.ts';
import type { Call, Handshake } from './handshake.ts';
import { Pacer } from './pacer.ts';
import { serverNameOf, type Sighting } from './plan.ts';

export interface ProbeSettings {
  /** Whether a probe may name any address. */
  addresses: boolean;
  handshake?: Handshake;
}

export type Expected = { leaf: Cert } & Pick<SecretRecord, 'compromised'>;

export class Prober {
  readonly #pacer = new Pacer();

  constructor(
    private readonly context: Pick<Context, 'store' | 'signal' | 'cluster'>,
    private readonly settings: ProbeSettings,
  ) {}

  async look(namespace: string | undefined, probe: Probe, expected: Expected, timeout: number): Promise<Sighting[]> {
    const call = {
      serverName: serverNameOf(probe, expected.leaf),
      starttls: probe.starttls,
      timeout,
      signal: this.context.signal,
    };
    const servers = await this.#serversOf(namespace, probe);
    return Promise.all(
      servers.map(async (one) => ('host' in one ? this.#call(one.server, { ...call, ...one }, expected) : one)),
    );
  }

  async #serversOf(namespace: string | undefined, { address = '', service }: Probe): Promise<Server[]> {
    const { addresses } = this.settings;
    if (!service) {
      const to = addresses && hostAndPort(address);
      const fault = 'is not probed. Use "service", or start the operator with --probe-addresses.';
      return [{ server: address, ...(to || { fault, refused: true }) }];
    }
    if (this.context.cluster.scope.out !== undefined)
      return [
        { server: `Service ${service.name}`, fault: 'cannot be looked up on a folder. Use "address".', refused: true },
      ];
    const find = (): Promise<Server[]> =>
      serversBehind(this.context.store, { namespace, name: service.name }, service.port, addresses);
    return this.#pacer.run(find).catch((error: unknown) => {
      const refused = failedWith(error, 'Refused');
      const cure = refused ? ' Let the operator get Services and Pods, and list EndpointSlices.' : '';
      return [{ server: `Service ${service.name}`, fault: `cannot be looked up.${cure}`, refused }];
    });
  }

  async #call(server: string, call: Call, { leaf, compromised }: Expected): Promise<Sighting> {
    // Its code is loaded when the first probe appears.
    const handshake = this.settings.handshake ?? (await import('./handshake.ts')).handshake;
    const see = async (only?: Call['only']): Promise<{ cert?: Cert; fault?: string; refused?: boolean }> => {
      if (call.signal?.aborted) return {};
      const answer = await handshake({ ...call, only });
      if ('fault' in answer) return answer;
      const [der = Buffer.alloc(0)] = answer.chain;
      const cert = hash('sha256', der) === leaf.fingerprint ? leaf : certFromBase64(der.toString('base64'));
      return cert ? { cert } : { fault: 'sends a certificate that does not read. Check it.' };
    };
    const first = await this.#pacer.run(see);
    const wanted = leaf.publicKey.type?.algorithm;
    const hasOtherType = first.cert && first.cert.publicKey.type?.algorithm !== wanted;
    const again = hasOtherType ? await this.#pacer.run(() => see(wanted)) : undefined;
    const { cert, ...rest } = again?.cert ? again : first;
    if (!cert) return { server, ...rest };
    const { fingerprint, serialNumber, notBefore, notAfter } = cert;
    return {
      server,
      revoked: isCompromised(compromised, cert),
      cert: { fingerprint, serialNumber, notBefore, notAfter },
    };
  }
}
