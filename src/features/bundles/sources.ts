/** Reads the sources of a Bundle. Only certificates are taken, and encoded anew, so no key can come along. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { rootCertificates } from 'node:tls';
import type { BundleSource, BundleSpec, ObjectSource } from '../../api/bundle.ts';
import type { TrustSettings } from '../../compat/trust-manager/translate.ts';
import { rememberedRoots } from '../../core/ca/memory.ts';
import { issuerRefsOf, otherGroup, specOf, withGroup } from '../../core/references.ts';
import { holderIn } from '../../core/secret/claim.ts';
import { fileText, readCurrent } from '../../core/secret/current.ts';
import { isBundleTarget, targetKinds, valueIn, type TargetType } from '../../core/secret/targets.ts';
import { whyMissing } from '../../issuance/open-issuers.ts';
import { readCertFile, type Cert } from '../../pki/cert.ts';
import { isSelfSigned } from '../../pki/chain.ts';
import { readPem } from '../../pki/pem.ts';
import { failedWith, keyOf, listAll, type Resource } from '../../runtime/store.ts';
import { surelyPast } from '../../runtime/time.ts';
import type { Context } from '../feature.ts';
import { matches } from './plan.ts';

export interface Gathered {
  certs: Cert[];
  /** Those that Perennial keeps current, as opposed to copies that someone made. */
  followed: Cert[];
  /** Those that a person has to replace. The public roots come with Node. */
  brought: Cert[];
  faults: string[];
  /** What the sources hold besides, and is not published. */
  leftOut: string[];
}

/** The message continues a sentence that starts with the field. */
class Broken extends Error {}

let publicRoots: Cert[] | undefined;

function certsOf(text: string, where: string, leftOut: string[] = [], required = true): Cert[] {
  const { certs: found, fault, others } = readCertFile(text);
  const certs = found.filter((cert) => cert !== undefined);
  if (fault) throw new Broken(`${where} ${fault}`);
  leftOut.push(...others.map((other) => `${other} in ${where === 'It' ? 'inLine' : where}`));
  if (certs.length === 0 && required) throw new Broken(`${where} holds no certificate. Put them there as PEM.`);
  return certs;
}

async function fromIssuer(
  { cluster, issuers }: Context,
  written: NonNullable<BundleSource['issuerRef']>,
): Promise<{ roots: Cert[]; ending?: Cert[] }> {
  const candidates = issuerRefsOf(written, cluster.scope);
  const ref = candidates.find((candidate) => cluster.issuers.get(candidate)) ?? candidates[0];
  const name = withGroup(ref);
  const { issuer, signer, blocker } = await issuers.open(ref);
  if (!issuer)
    throw new Broken(
      whyMissing(cluster, ref, 'the reference') + otherGroup(candidates, (one) => cluster.issuers.get(one)),
    );
  const { authority } = signer ?? {};
  if (authority) return { roots: authority.roots, ending: authority.managed ? [] : [authority.anchor] };
  if (signer ?? specOf(issuer)?.acme)
    throw new Broken(`${name} has no roots to tell. Name the issuer that signs with the root, or the root's Secret.`);
  const remembered = rememberedRoots(issuer);
  if (!remembered) throw new Broken(`${name} is not ready: ${blocker.message}`);
  return { roots: remembered };
}

async function objectsFor(
  { cluster, store }: Context,
  namespace: string,
  type: TargetType,
  { name, selector }: ObjectSource,
): Promise<Resource[]> {
  const kind = targetKinds[type];
  const read = (one: string): Promise<Resource | undefined> =>
    type === 'secret'
      ? cluster.secrets.readWhole(keyOf({ namespace, name: one }))
      : store.get(kind, { namespace, name: one });
  if (name) {
    const found = await read(name);
    if (!found) throw new Broken(`${kind.kind} ${namespace}/${name} does not exist. Create it, or correct the name.`);
    return [found];
  }
  const names: string[] = [];
  // A Bundle that read a target could never lose a root again.
  await listAll(store, kind, { namespace, metadataOnly: true }, (object) => {
    if (matches(selector, object.metadata.labels) && !isBundleTarget(object)) names.push(object.metadata.name);
  });
  return (await Promise.all(names.map(read))).filter((object) => object !== undefined);
}

function fromObject(
  type: TargetType,
  object: Resource,
  { key }: ObjectSource,
  strict: boolean,
  leftOut: string[],
): Cert[] {
  const name = `${targetKinds[type].kind} ${keyOf(object.metadata)}`;
  const { leaf, record, altered } = readCurrent(type === 'secret' ? object : undefined);
  if (altered) throw new Broken(`${name} was changed by someone else. Waiting for its Certificate to repair it.`);
  // tls.crt of one of our roots would miss Stage.
  if (record && leaf && isSelfSigned(leaf) && (key ?? 'tls.crt') === 'tls.crt')
    return certsOf(fileText(object, 'ca.crt'), `"ca.crt" in ${name}`);
  const keys = key ? [key] : Object.keys({ ...(object.data as object), ...(object.binaryData as object) });
  return keys.flatMap((one) => {
    const value = valueIn(type, object, one);
    if (!value) throw new Broken(`${name} has no key "${one}". Add it, or correct the key.`);
    const [text, where] = [legacyHookDecode(value), `"${one}" in ${name}`];
    const required = strict && key !== undefined;
    if (required || value.length === 0 || readPem(text).length > 0) return certsOf(text, where, leftOut, required);
    // Among all the keys of an object, there may be a keystore or a note.
    leftOut.push(`${where}, which is not PEM`);
    return [];
  });
}

/** `theirs` is for a Bundle of trust-manager's, where a source may be empty as long as another is not. */
export async function gather(context: Context, spec: BundleSpec, theirs?: TrustSettings): Promise<Gathered> {
  const { sources, useCACertsOnly = theirs?.onlyCAs } = spec;
  const home = theirs?.namespace ?? context.cluster.scope.clusterResourceNamespace;
  const past = theirs?.dropExpired ? surelyPast(context.time.read()) : -Infinity;
  const gathered: Gathered = { certs: [], followed: [], brought: [], faults: [], leftOut: [] };
  const take = (certs: Cert[], as?: 'followed' | 'brought'): void => {
    const taken = certs.filter(({ isCA, notAfter }) => (isCA || !useCACertsOnly) && past < notAfter);
    gathered.certs.push(...taken);
    if (as) gathered[as].push(...taken);
  };
  for (const [index, source] of sources.entries()) {
    const { issuerRef, secret, configMap, inLine, useDefaultCAs } = source;
    const [type, ref] = secret ? (['secret', secret] as const) : (['configMap', configMap] as const);
    try {
      if (issuerRef && theirs)
        throw new Broken("trust-manager's Bundles have no such source. Write a Bundle of perennial.dev.");
      if (issuerRef) {
        const { roots, ending = [] } = await fromIssuer(context, issuerRef);
        take(roots, 'followed');
        gathered.brought.push(...ending);
      }
      if (inLine !== undefined) take(certsOf(inLine, 'It', gathered.leftOut, !theirs), 'brought');
      if (useDefaultCAs) take((publicRoots ??= certsOf(rootCertificates.join('\n'), "Node's list")));
      for (const object of ref ? await objectsFor(context, home, type, ref) : [])
        take(
          fromObject(type, object, ref ?? {}, !theirs, gathered.leftOut),
          holderIn(object) && !isBundleTarget(object) ? 'followed' : 'brought',
        );
    } catch (error) {
      if (!(error instanceof Broken) && !failedWith(error, 'Refused')) throw error;
      gathered.faults.push(`spec.sources[${index}].${Object.keys(source).join()}: ${error.message}`);
    }
  }
  if (gathered.faults.length + gathered.certs.length === 0)
    gathered.faults.push('spec.sources hold no certificate. Add one that does.');
  return gathered;
}
