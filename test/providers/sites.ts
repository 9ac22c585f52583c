/** One namespace that the built command serves, on a folder or on a real API server, behind the same few methods. */
import { createPublicKey } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { folders } from '../support/folder.ts';
import { decodeFiles, kinds, namespace as declared, toYaml } from '../support/manifests.ts';
import { perennial, until } from '../support/processes.ts';
import { handshake } from '../support/tls.ts';
import { certsOf } from '../support/x509.ts';

/** What names no namespace goes into the site's. */
const placed = (objects, namespace) =>
  objects
    .flat()
    .map((one) => (one.metadata.namespace === 'default' ? { ...one, metadata: { ...one.metadata, namespace } } : one));

function siteOf(parts) {
  const site = {
    ...parts,
    /** If it gives up, it says what the operator had to say. */
    until: (probe, options) =>
      until(probe, { every: 100, ...options }).catch(async (error) => {
        const { stdout } = await site.command('status');
        throw new Error(`${error.message}\n${stdout}\n${site.log().slice(-3000)}`, { cause: error.cause });
      }),
    ready: (name) => site.until(async () => (await site.files(name))['tls.crt'] && site.files(name)),
    /** The next version of a Secret that differs in `file`. */
    changed: (name, before, file = 'tls.crt') =>
      site.until(async () => {
        const files = await site.files(name);
        return files[file] !== before[file] && files;
      }),
    /** What `status` prints, on one line, once it has these words. */
    says: (words, ...flags) =>
      site.until(async () => {
        const { code, stdout } = await site.command('status', ...flags);
        const text = stdout.replace(/[\s│]+/g, ' ');
        return text.includes(words) && { code, text };
      }),
  };
  return site;
}

let folderCount = 0;

export function onFolder(...flags) {
  const [folder, namespace, objects] = [folders(), `folder-${++folderCount}`, new Map()];
  let operator = folder.start(...flags);
  onTestFinished(() => operator.stop());
  return siteOf({
    namespace,
    folder,
    async apply(...more) {
      for (const one of placed(more, namespace))
        objects.set([one.kind, one.metadata.namespace, one.metadata.name].join(), one);
      folder.write([...objects.values()]);
    },
    anotherNamespace: async () => (objects.set('other', declared(`${namespace}-b`)), `${namespace}-b`),
    files: async (name, within = namespace) => folder.files(`../${within}/${name}`),
    command: (...args) => folder.command(...args, ...(args.includes('-n') ? [] : ['-n', namespace])),
    log: () => operator.output,
    stop: () => operator.stop(),
    crash: async () => (await operator.stop('SIGKILL'), (operator = folder.start(...flags))),

    stored: () => until(() => textsUnder(folder.out)),
  });
}

/** The state holds Secrets in base64, so that is decoded too. */
export function textsUnder(directory) {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const texts = files.map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'));
  const encoded = texts.flatMap((text) => text.match(/[A-Za-z0-9+/]{100,}=*/g) ?? []);
  return [...texts, ...encoded.map((text) => Buffer.from(text, 'base64').toString())];
}

/** `running` has the cluster, its `operator`, and a way to `start` that again. */
export async function onCluster(running) {
  const { cluster } = running;
  const namespace = await cluster.namespace();
  return siteOf({
    namespace,
    async apply(...objects) {
      const applied = await cluster.kubectl(['apply', '-f', '-'], toYaml(placed(objects, namespace)));
      expect(applied).toMatchObject({ code: 0 });
    },
    anotherNamespace: () => cluster.namespace(),
    async files(name, within = namespace) {
      const secret = await cluster.store.get(kinds.Secret, { namespace: within, name });
      if (!secret) throw new Error(`Secret ${name} does not exist.`);
      return decodeFiles(secret);
    },
    command: (...args) =>
      perennial(...args, ...(args.includes('-n') ? [] : ['-n', namespace]), '--kubeconfig', cluster.kubeconfig),
    log: () => running.operator.output,
    crash: async () => (await running.operator.stop('SIGKILL'), (running.operator = running.start())),
    async stored() {
      const { items } = JSON.parse((await cluster.kubectl(['get', 'secrets', '-A', '-o', 'json'])).stdout);
      return items.flatMap((secret) => Object.values(decodeFiles(secret)));
    },
  });
}

/** Those of `certs` whose private key is in any of `texts`. */
export function withKeyIn(texts, certs) {
  const pems = texts.flatMap(
    (text) => text.match(/-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]+-----/g) ?? [],
  );
  const keys = [...new Set(pems.map((pem) => pem.replaceAll('\\n', '\n')))].map((pem) => createPublicKey(pem));
  return certs.filter((cert) => keys.some((key) => key.equals(cert.publicKey))).map(({ subject }) => subject);
}

export const leafOf = (files) => certsOf(files['tls.crt'])[0];
export const refIn = (files, file = 'key.ref') => files[file] && JSON.parse(files[file]);

/** Has each new copy of these Secrets, which are for peer.test, shake hands both ways with every copy so far. */
export function shakeHands(site, names) {
  const [copies, failures] = [new Map(), []];
  let stopping = false;
  async function look() {
    const isLast = stopping;
    for (const name of names) {
      const files = await site.files(name);
      const id = files['tls.crt'] + files['ca.crt'];
      if (copies.has(id)) continue;
      copies.set(id, files);
      for (const other of copies.values()) {
        const outcomes = [await handshake(files, other, 'peer.test'), await handshake(other, files, 'peer.test')];
        failures.push(...outcomes.filter((outcome) => outcome !== 'OK').map((outcome) => `${name}: ${outcome}`));
      }
    }
    return isLast;
  }
  const looking = until(look, { timeout: 600_000 });
  const stop = async () => ((stopping = true), await looking, { copies: copies.size, failures });
  onTestFinished(() => void (stopping = true));
  return stop;
}
