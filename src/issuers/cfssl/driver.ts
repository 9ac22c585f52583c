import { createHmac } from 'node:crypto';
import * as z from 'zod';
import type { CfsslConfig } from '../../api/private-cas.ts';
import type { Cert } from '../../pki/cert.ts';
import { signed } from '../../pki/chain.ts';
import { toPem } from '../../pki/pem.ts';
import { Fault } from '../fault.ts';
import { Http, type Reply } from '../http.ts';
import type { Answer, Connection, DriverContext, Issued, Job, Revocation, SerialRevocation } from '../issuer.ts';

const success = z.object({ success: z.literal(true), result: z.object({ certificate: z.string().optional() }) });
const failure = z.object({ errors: z.array(z.object({ code: z.number(), message: z.string() })).min(1) });

const notInDatabase = '11200';
const noDatabase = 'The CFSSL server has no revoke endpoint. Start it with -db-config.';

function faultOf(reply: Reply): Fault {
  const [error] = reply.tryJson(failure)?.errors ?? [];
  const fault = reply.refusal(error?.message, error && String(error.code));
  if (!/^(invalid token|authentication required|no authentication provider)/.test(error?.message ?? '')) return fault;
  return new Fault('CredentialRefused', `${fault.message} Check spec.cfssl.authKeySecretRef and spec.cfssl.profile.`);
}

function certsIn(reply: Reply): [Cert, ...Cert[]] {
  if (!reply.ok) throw faultOf(reply);
  return reply.certs(reply.json(success).result.certificate ?? '');
}

class Cfssl implements Connection {
  readonly #http: Http;

  constructor(
    private readonly config: CfsslConfig,
    context: DriverContext,
    private readonly authKey?: Buffer,
  ) {
    this.#http = new Http('cfssl', context, { caBundle: { field: 'spec.cfssl.caBundle', text: config.caBundle } });
  }

  async ask(): Promise<Answer> {
    const { label, profile } = this.config;
    const ca = certsIn(await this.#call('info', { label, profile }));
    // The server checks the token before it misses the request, so this tries the key and signs nothing.
    const trial = this.authKey && faultOf(await this.#sign({}));
    if (trial && trial.reason === 'CredentialRefused') throw trial;
    const revokes = (await this.#call('revoke')).status !== 404;
    return { ca, message: `CFSSL at ${this.config.url} answers.`, cannotRevoke: revokes ? undefined : noDatabase };
  }

  async sign({ csr }: Job): Promise<Issued> {
    // With `hosts`, the server would ignore the names in the request.
    const request = toPem('CERTIFICATE REQUEST', await csr());
    const [issued, ...chain] = certsIn(await this.#sign({ certificate_request: request }));
    return { issued, chain };
  }

  async revoke({ leaf, reason, authority }: Revocation): Promise<void> {
    // The server goes by the serial alone, which a CA below it could copy from someone else's certificate.
    if (!authority || ![authority.signer, ...authority.roots].some((signer) => signed(signer, leaf)))
      throw new Fault('CannotRevoke', 'The CA of this CFSSL server did not sign it.', { final: true });
    await this.#revoke(leaf.serialNumber, leaf.authorityKeyId, reason);
  }

  revokeSerial({ leaf, reason, authority }: SerialRevocation): Promise<void> {
    return this.#revoke(leaf.serialNumber, authority?.signer.subjectKeyId, reason);
  }

  async #revoke(serialNumber: string, keyId: Buffer | undefined, reason: string): Promise<void> {
    const request = { serial: BigInt(`0x${serialNumber}`).toString(), reason: reason.toLowerCase() };
    let reply = await this.#call('revoke', { ...request, authority_key_id: keyId?.toString('hex') ?? '' });
    // Version 1.2 files every certificate under an empty key id.
    if (faultOf(reply).outlook.code === notInDatabase)
      reply = await this.#call('revoke', { ...request, authority_key_id: '' });
    if (reply.ok) return void reply.json(success);
    if (reply.status === 404) throw new Fault('CannotRevoke', noDatabase, { final: true });
    const fault = faultOf(reply);
    throw fault.amended('', { final: fault.outlook.code === notInDatabase });
  }

  #sign(fields: object): Promise<Reply> {
    const request = { ...fields, label: this.config.label, profile: this.config.profile };
    if (!this.authKey) return this.#call('sign', request);
    const bytes = Buffer.from(JSON.stringify(request));
    const token = createHmac('sha256', this.authKey).update(bytes).digest('base64');
    return this.#call('authsign', { token, request: bytes.toString('base64') });
  }

  #call(endpoint: string, body?: object): Promise<Reply> {
    const url = `${this.config.url.replace(/(\/api\/v1\/cfssl)?\/*$/, '')}/api/v1/cfssl/${endpoint}`;
    return this.#http.send(
      url,
      body && { body: JSON.stringify(body), headers: { 'Content-Type': 'application/json' } },
    );
  }
}

export async function connect(config: CfsslConfig, context: DriverContext): Promise<Connection> {
  const field = 'spec.cfssl.authKeySecretRef';
  const hex = config.authKeySecretRef && (await context.credential(field, config.authKeySecretRef, 'key'));
  if (hex && !/^([0-9a-f]{2})+$/i.test(hex))
    throw new Fault(
      'CredentialMissing',
      `The key that ${field} names is not hex. Store it as the server's auth_keys has it.`,
    );
  return new Cfssl(config, context, hex ? Buffer.from(hex, 'hex') : undefined);
}
