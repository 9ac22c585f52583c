import * as z from 'zod';
import type { VaultConfig } from '../../api/private-cas.ts';
import { second } from '../../api/time.ts';
import { capSlack } from '../../core/ca/authority.ts';
import { certsToPem, type Cert } from '../../pki/cert.ts';
import { toPem } from '../../pki/pem.ts';
import { attributes, readSubject, valuesOf } from '../../pki/subject.ts';
import { during, Fault } from '../fault.ts';
import type { Answer, Connection, DriverContext, Issued, Job, Revocation, SerialRevocation } from '../issuer.ts';
import { faultOf, Session, trimPath } from './session.ts';

const chainReply = z.object({
  data: z.object({
    certificate: z.string(),
    issuing_ca: z.string().optional(),
    ca_chain: z.union([z.string(), z.array(z.string())]).nullish(),
  }),
});
const roleReply = z.object({ data: z.object({ issuer_ref: z.string().regex(/^[-\w][-\w.]*$/) }) });
const capabilitiesReply = z.object({ capabilities: z.array(z.string()) });

const signingPath =
  /^(?<mount>.+?)\/(?:issuer\/(?<issuer>[^/]+)\/|root\/)?(?:sign-intermediate|sign-verbatim$|sign(?:-verbatim)?\/(?<role>[^/]+))$/;

interface Engine {
  path: string;
  mount: string;
  issuer?: string;
  role?: string;
}

class Vault implements Connection {
  /** Asked no more once it is denied, since each denial is a line in someone's audit log. */
  #mayReadRole = true;

  constructor(
    private readonly config: VaultConfig,
    private readonly engine: Engine,
    private readonly context: DriverContext,
    private readonly session: Session,
  ) {}

  async ask(): Promise<Answer> {
    const { mount } = this.engine;
    const { remark, askAgainAt } = await this.session.check();
    const ca = await during(`Reading the CA of the engine at ${mount}`, async () => {
      const issuer = this.engine.issuer ?? (await this.#issuerOfRole());
      return this.#certs(issuer === 'default' ? `${mount}/cert/ca_chain` : `${mount}/issuer/${issuer}/json`);
    });
    const allowed = await this.session.attempt('sys/capabilities-self', { paths: [`${mount}/revoke`] });
    const revokes = allowed.tryJson(capabilitiesReply)?.capabilities.some((may) => ['update', 'root'].includes(may));
    return {
      ca,
      askAgainAt,
      message: [`Vault at ${this.config.server} answers.`, remark ?? []].flat().join(' '),
      cannotRevoke: revokes === false ? `Its policy in Vault lacks "update" on ${mount}/revoke. Add that.` : undefined,
    };
  }

  async sign({ template, duration, csr }: Job): Promise<Issued> {
    const named = (...types: string[]): string =>
      template.names.flatMap(({ type, value }) => (types.includes(type) ? [value] : [])).join();
    // Vault refuses a lifetime that passes the end of its CA, and counts it from when the request arrives.
    const capped = template.notAfter - template.notBefore < duration;
    const lifetime = capped ? template.notAfter - this.context.now() - capSlack / 2 : duration;
    const [issued, ...chain] = await this.#certs(this.engine.path, {
      csr: toPem('CERTIFICATE REQUEST', await csr()),
      ttl: `${Math.max(Math.floor(lifetime / second), 1)}s`,
      // A role can be set to ignore the names in the request.
      common_name: valuesOf(readSubject(template.subject), attributes.CN)[0],
      alt_names: named('dns', 'email'),
      ip_sans: named('ip'),
      uri_sans: named('uri'),
      exclude_cn_from_sans: true,
    });
    return { issued, chain };
  }

  /** By the certificate and not its serial, so that Vault checks that it is its own. Vault takes no reason. */
  revoke({ leaf }: Revocation): Promise<void> {
    return this.#revoke({ certificate: certsToPem([leaf]) });
  }

  revokeSerial({ leaf }: SerialRevocation): Promise<void> {
    return this.#revoke({ serial_number: leaf.serialNumber.replace(/..(?!$)/g, '$&:') });
  }

  async #revoke(which: object): Promise<void> {
    const reply = await this.session.call(`${this.engine.mount}/revoke`, which);
    if (reply.ok) return void reply.json(z.object({ request_id: z.string() }));
    const fault = faultOf(reply);
    throw fault.amended('', { final: reply.status === 400 || /unable to verify signature/.test(fault.message) });
  }

  async #issuerOfRole(): Promise<string> {
    const { mount, role } = this.engine;
    if (!role || !this.#mayReadRole) return 'default';
    const reply = await this.session.attempt(`${mount}/roles/${role}`);
    if (reply.status >= 500) throw faultOf(reply);
    // A token that has ended early is denied too, and that says nothing about the policy.
    if (reply.status === 403 && !/invalid token/.test(faultOf(reply).message)) this.#mayReadRole = false;
    const fresh = reply.status === 403 && this.#mayReadRole ? await this.session.call(`${mount}/roles/${role}`) : reply;
    return fresh.tryJson(roleReply)?.data.issuer_ref ?? 'default';
  }

  async #certs(path: string, body?: object): Promise<[Cert, ...Cert[]]> {
    const reply = await this.session.call(path, body);
    if (reply.status === 403) {
      const cure = `Check spec.vault.path, and that the policy of spec.vault.auth allows ${path}.`;
      throw new Fault('CredentialRefused', `${faultOf(reply).message} ${cure}`);
    }
    if (!reply.ok) throw faultOf(reply);
    const { certificate, issuing_ca: issuer = '', ca_chain: chain } = reply.json(chainReply).data;
    return reply.certs([certificate, issuer, chain ?? []].flat().join('\n'));
  }
}

export async function connect(config: VaultConfig, context: DriverContext): Promise<Connection> {
  const path = trimPath(config.path);
  const parts = signingPath.exec(path)?.groups;
  if (!parts?.mount)
    throw new Fault(
      'InvalidSpec',
      `spec.vault.path "${path}" does not sign a request. Write it as in "pki/sign/ROLE".`,
    );
  return new Vault(
    config,
    { ...parts, mount: parts.mount, path },
    context,
    await Session.open('spec.vault', config, context),
  );
}
