import type { AcmeConfig } from '../../api/acme.ts';
import { revocationReasons } from '../../api/annotations.ts';
import { kindOf } from '../../core/references.ts';
import { shortHash } from '../../core/request/summary.ts';
import { sealOf } from '../../core/revocation/earlier.ts';
import { generateKey, readPrivateKey, type PrivateKey } from '../../pki/private-key.ts';
import { refTo } from '../../runtime/refs.ts';
import { during, Fault } from '../fault.ts';
import type { Answer, Connection, DriverContext, Revocation } from '../issuer.ts';
import { Challenges } from './challenges.ts';
import { Client } from './client.ts';
import { OrderRun, type OrderContext } from './order.ts';
import { fetchRenewalInfo } from './renewal-info.ts';
import { acmeRefusal } from './selection.ts';
import { SharedOrders } from './shared-orders.ts';
import { seal, unseal } from './state.ts';

const damaged = 'The stored order is damaged, or belongs to another account.';
const noRevocation = 'The directory of the CA has no revokeCert.';

async function accountKey(config: AcmeConfig, context: DriverContext): Promise<PrivateKey> {
  const { name, key: file = 'tls.key' } = config.privateKeySecretRef;
  // RSA, because that is the only kind of account key that cert-manager can take back.
  const make = async (): Promise<Record<string, string>> => ({
    [file]: (await generateKey({ algorithm: 'RSA', size: 2048 }, { signal: context.signal })).encoded('PKCS1').pem,
  });
  if (!config.disableAccountKeyGeneration) await context.ensureSecret(name, make);
  const key = readPrivateKey(await context.credential('spec.acme.privateKeySecretRef', { name, key: file }));
  if (typeof key !== 'string') return key;
  const cure = "Store the account's private key there as PEM, or delete the Secret to get a new account.";
  throw new Fault('CredentialMissing', `${file} in Secret ${context.namespace}/${name} is ${key}. ${cure}`);
}

async function ask({ config, client }: OrderContext): Promise<Answer> {
  const { meta, revokeCert } = await during('Reading the directory', () => client.directory({ fresh: true }));
  const offered = Object.keys(meta?.profiles ?? {});
  if (config.profile && !offered.includes(config.profile)) {
    const cure = offered.length > 0 ? `Use one of: ${offered.join(', ')}.` : 'Remove it, since the CA has none.';
    throw new Fault('InvalidSpec', `spec.acme.profile "${config.profile}" is not a profile of the CA. ${cure}`);
  }
  const uri = await during('Registering the account', () => client.account());
  return {
    message: `Has an account with ${config.server}.`,
    status: { acme: { uri } },
    cannotRevoke: revokeCert ? undefined : noRevocation,
  };
}

async function revoke({ client }: OrderContext, { leaf, key, reason, recorded }: Revocation): Promise<void> {
  const { revokeCert } = await client.directory();
  if (!revokeCert) throw new Fault('CannotRevoke', noRevocation, { final: true });
  const certificate = leaf.der.toString('base64url');
  const request = { certificate, reason: revocationReasons[reason] || undefined };
  const byAccount = (fields: object = request): Promise<unknown> => client.post(revokeCert, fields);
  const byKey = key && ((): Promise<unknown> => client.postAs(key, revokeCert, request));
  // The certificate's own key shows that it is compromised, and still works when the account is lost. But it would also
  // revoke what another account got, so it is used only for what we know came from here.
  const both = reason === 'keyCompromise' ? [byKey, byAccount] : [byAccount, byKey];
  const attempts = recorded ? both.filter((attempt) => attempt !== undefined) : [byAccount];
  let refusal: Fault | undefined;
  for (const attempt of attempts) {
    try {
      return void (await attempt());
    } catch (error) {
      if (!(error instanceof Fault) || error.reason !== 'ServerRefused') throw error;
      const { code } = error.outlook;
      if (code === 'alreadyRevoked') return;
      // A revocation with no reason is better than none.
      if (code === 'badRevocationReason' && attempts.length < 3) attempts.push(() => byAccount({ certificate }));
      // Without a problem document, it may be a proxy that spoke.
      else if (!code || code === 'badNonce') throw error;
      refusal ??= error;
    }
  }
  throw (refusal ?? new Fault('CannotRevoke', noRevocation)).amended('', { final: true });
}

export async function connect(config: AcmeConfig, context: DriverContext): Promise<Connection> {
  const account = await accountKey(config, context);
  const client = new Client(config, context, account);
  const solvers = new Challenges(context, await client.thumbprint());
  const acme = { config, context, client, solvers, shared: SharedOrders.of(context.signal) };
  return {
    origin: shortHash(config.server),
    ask: () => ask(acme),
    seal: sealOf(account),
    refuses: (desired) =>
      acmeRefusal(config.solvers ?? [], desired, context.http01 !== undefined, Object.keys(context.customDnsProviders)),
    revoke: (revocation) => revoke(acme, revocation),
    renewalInfo:
      config.renewalInformationSource === 'None' ? undefined : (leaf) => fetchRenewalInfo(client, leaf, context.now()),
    async sign({ csr, template, certificate, request }) {
      const asking = certificate ?? request;
      if (!asking) throw new Fault('ServerRefused', 'There is nothing to order for.', { final: true });
      const requester = refTo(asking.desired);
      const state = unseal(account, requester, asking.state);
      if (asking.state !== undefined && !state) throw new Fault('IssuanceFailed', damaged, { final: true });
      const progress = await new OrderRun(acme, { ...asking, csr, template }).advance(state);
      return 'issued' in progress
        ? progress
        : { pending: { ...progress, state: seal(account, requester, progress.state) } };
    },
    async cleanUp(certificate, text) {
      const state = unseal(account, certificate, text);
      if (!state) throw new Fault('CleanUpFailed', `${damaged} Look for _acme-challenge records.`, { final: true });
      await solvers
        .remove(state, { ...kindOf(certificate), metadata: certificate })
        .finally(() => acme.shared.end(state));
    },
  };
}
