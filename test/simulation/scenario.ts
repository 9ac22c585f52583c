/** A random PKI, and the things that people and machines do to it. */
import { randomBytes } from 'node:crypto';
import { day, floorToSecond } from '../../src/api/time.ts';
import { inMemory } from '../../src/keys/memory.ts';
import { certsToPem } from '../../src/pki/cert.ts';
import { generateKey } from '../../src/pki/private-key.ts';
import { signCert } from '../../src/pki/sign.ts';
import { encodeSubject } from '../../src/pki/subject.ts';
import {
  caIssuer,
  certificate,
  clusterIssuer,
  intermediate,
  root,
  secret,
  selfSigned,
  theirs,
} from '../support/manifests.ts';

export class Scenario {
  /** From the key of each Certificate, which is also that of its Secret, to what is known of it. */
  members = new Map();
  #issuers = [];
  #made = 0;

  /** `groups` says which objects are cert-manager's, if any may be. */
  constructor(world, random, groups) {
    Object.assign(this, { world, random, groups });
  }

  /** Gives a function that goes back to what is known now. */
  backUp() {
    const known = [...this.members].map(([key, member]) => [key, member, { ...member }, { ...member.family }]);
    const issuers = [...this.#issuers];
    return () => {
      this.members.clear();
      for (const [key, member, fields, { publishes, trusted, purgedFor }] of known) {
        for (const field of Object.keys(member)) delete member[field];
        this.members.set(key, Object.assign(member, fields, { hurried: true, forgotAt: this.world.now }));
        Object.assign(member.family, { publishes, trusted, purgedFor });
      }
      this.#issuers = [...issuers];
    };
  }

  ask(key, request) {
    const member = this.members.get(key);
    member.askedAt = this.world.now;
    if (request === 'rotate-compromised') member.family.declaredCompromised = true;
    if (request === 'rotate-now' || request === 'rotate-compromised') member.hurried = true;
    return this.world.request(key, request);
  }

  async plant() {
    const { world, random } = this;
    const family = {};
    const shared = { kind: 'ClusterIssuer', name: 'shared' };
    await world.apply(
      selfSigned('perennial/self'),
      selfSigned('shop/self'),
      clusterIssuer('shared', { ca: { secretName: 'root' } }),
    );
    await this.#add(root('perennial/root', this.#lifetime(120, 900)), { role: 'root', family });
    this.#issuers.push({ family, issuerRef: shared });
    await this.#addIntermediates(family, shared, random.between(0, 2));
    if (random.chance(0.4))
      await this.#add(certificate('shop/webhook', { issuerRef: { name: 'self' }, ...this.#lifetime(40, 300) }), {
        role: 'self-signed',
        family: {},
        forgotAt: 0,
      });
    if (random.chance(0.4)) {
      const swapped = { swapped: true };
      await this.#replaceOwnCA();
      await world.apply(caIssuer('shop/own', 'own'));
      this.#issuers.push({ family: swapped, issuerRef: { name: 'own' } });
      await this.#addIntermediates(swapped, { name: 'own' }, random.between(0, 1));
    }
    for (let leaves = random.between(2, 5); leaves > 0; leaves--) await this.#addLeaf();
  }

  /** Does one thing, and says what. With `only`, it is one of those. */
  async act(only) {
    const { world, random } = this;
    const present = [...this.members].filter(([, { gone, role }]) => !gone && role !== 'trust');
    const [key, member] = random.chance(0.35) ? present[0] : random.pick(present);
    const { role, family } = member;
    const isLeaf = role === 'leaf';
    const hasSecret = world.get('Secret', key) !== undefined;
    // After one of these, its next certificate need not have been staged.
    const hurry = () => Object.assign(member, { hurried: true });
    const edit = (spec) => (role === 'root' || hurry(), world.edit(key, spec));
    const actions = {
      'add a leaf': () => this.#addLeaf(),
      'change the lifetime': () =>
        edit({ renewBeforePercentage: null, ...(role === 'root' ? this.#lifetime(60, 900) : this.#lifetime(20, 400)) }),
      'change the key': () =>
        edit({ privateKey: { algorithm: random.pick(['ECDSA', 'Ed25519']), rotationPolicy: 'Always' } }),
      'keep the key': () =>
        world.edit(key, {
          privateKey: {
            algorithm: world.certificateKind(key) === 'Certificate' ? null : undefined,
            rotationPolicy: 'Never',
          },
        }),
      rename: () =>
        edit(
          role === 'root' || role === 'intermediate'
            ? { commonName: `ca ${this.#made++}` }
            : { dnsNames: [`n${this.#made++}.test`] },
        ),
      renew: () => (role === 'root' || role === 'self-signed' || hurry(), world.request(key, 'renew')),
      rotate: () => (role === 'root' || role === 'self-signed' || hurry(), world.request(key, 'rotate')),
      'rotate now': () => this.ask(key, 'rotate-now'),
      'lose the status': () => world.patch(world.certificateKind(key), key, { status: null }, 'status'),
      ...(role === 'root' && random.chance(0.3) && { compromise: () => this.ask(key, 'rotate-compromised') }),
      ...(hasSecret && { damage: () => this.#damage(key, hurry()) }),
      ...(hasSecret &&
        (role !== 'root' || random.chance(0.3)) && {
          'delete the Secret': () =>
            this.onDeleting?.(key) ?? ((hurry().forgotAt = world.now), world.delete('Secret', key)),
        }),
      ...(isLeaf && {
        'delete it and its Secret': async () => {
          Object.assign(member, { gone: true, leftAlone: true });
          await world.delete(world.certificateKind(key), key);
          await world.delete('Secret', key);
        },
        'pause or resume': () =>
          world.annotate(key, { 'perennial.dev/paused': this.#toggle(member, 'paused') ? 'true' : null }),
        'disable or enable renewal': () =>
          world.edit(key, { renewal: this.#toggle(member, 'disabled') ? { policy: 'Disabled' } : null }),
      }),
      ...(family.swapped && {
        'swap the CA': () => this.#replaceOwnCA(),
        'swap the CA, again': () => this.#replaceOwnCA(),
      }),
    };
    const name = random.pick(Object.keys(actions).filter((one) => only?.includes(one) ?? true));
    return `${key}: ${name} ${(await actions[name]()) ?? ''}`;
  }

  /** The operator has had time to act on everything that was done. */
  caughtUp() {
    for (const [key, member] of this.members) {
      const waits = this.world.condition(key, 'Rotating', this.world.certificateKind(key))?.reason === 'ChainFull';
      if (!member.paused && !waits) member.hurried = false;
    }
  }

  #toggle(member, flag) {
    member[flag] = !member[flag];
    Object.assign(member, { leftAlone: member.paused || member.disabled, tendedSince: this.world.now, hurried: true });
    return member[flag];
  }

  async #damage(key, member) {
    const files = {
      root: ['tls.crt', 'ca.crt', 'cross.crt', 'next.key', 'next.crt'],
      intermediate: ['tls.crt', 'ca.crt'],
    };
    const file = this.random.pick(files[member.role] ?? ['tls.crt', 'ca.crt', 'tls.key']);
    // No other Secret has a copy of what a self-signed leaf trusted.
    member.forgotAt = this.world.now;
    await this.world.overwrite(key, { [file]: this.random.pick(['garbage', null]) });
    return file;
  }

  #lifetime(leastDays, mostDays) {
    const early = this.random.chance(0.25) && { renewBeforePercentage: this.random.between(10, 80) };
    return { duration: `${this.random.between(leastDays, mostDays)}d`, ...early };
  }

  async #add(manifest, member) {
    const { namespace, name } = manifest.metadata;
    const { spec } = manifest;
    this.members.set(`${namespace}/${name}`, { ...member, issuerRef: spec.issuerRef });
    // cert-manager's defaults are RSA, and its own group.
    const spelt = {
      ...spec,
      privateKey: { algorithm: 'ECDSA' },
      issuerRef: { group: 'perennial.dev', ...spec.issuerRef },
    };
    await this.world.apply(this.groups?.chance(0.3) ? theirs({ ...manifest, spec: spelt }) : manifest);
  }

  async #addIntermediates(family, issuerRef, levels) {
    if (levels === 0) return;
    const name = `ca-${this.#made++}`;
    await this.#add(intermediate(`shop/${name}`, { issuerRef, ...this.#lifetime(60, 600) }), {
      role: 'intermediate',
      family,
    });
    const [issuer, isTheirs] = [caIssuer(`shop/${name}`, name), this.groups?.chance(0.3)];
    const below = { name, ...(isTheirs && { group: 'cert-manager.io' }) };
    await this.world.apply(isTheirs ? theirs(issuer) : issuer);
    this.#issuers.push({ family, issuerRef: below });
    await this.#addIntermediates(family, below, levels - 1);
  }

  async #addLeaf() {
    const issuer = this.random.pick(this.#issuers);
    await this.addLeaf(issuer.issuerRef.kind ? this.random.pick(['shop', 'bank']) : 'shop', issuer);
  }

  async addLeaf(namespace, { family, issuerRef, belowCopy }, duration) {
    const spec = { issuerRef, ...(duration ? { duration } : this.#lifetime(30, 400)) };
    await this.#add(certificate(`${namespace}/leaf-${this.#made++}`, spec), { role: 'leaf', family, belowCopy });
  }

  async #replaceOwnCA() {
    await this.world.apply(secret('shop/own', await this.strangerCA()));
  }

  /** Its owner makes it to outlast the simulation, and sometimes keeps the name. */
  async strangerCA(lifetime = 9000 * day) {
    const key = await generateKey({ algorithm: 'ECDSA', size: 256 });
    const notBefore = floorToSecond(this.world.now);
    const subject = encodeSubject([[{ oid: '2.5.4.3', value: this.random.pick(['Own CA', 'Other CA']) }]]);
    const fields = {
      isCA: true,
      names: [],
      keyUsages: ['cert sign'],
      extendedUsages: [],
      subjectKeyId: randomBytes(20),
    };
    const cert = await signCert(
      { ...fields, subject, publicKey: key.publicKey, notBefore, notAfter: notBefore + lifetime },
      { key: inMemory(key) },
    );
    return { 'tls.crt': certsToPem([cert]), 'tls.key': key.pem };
  }
}
