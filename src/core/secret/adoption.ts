import { warning, type Diagnostic } from '../../api/reasons.ts';
import { firstFew } from '../../api/words.ts';
import { withoutCure } from '../../pki/cert-blocks.ts';
import { describeCert, distinctCerts, readCertFile } from '../../pki/cert.ts';
import { certsIn, damagedBlock, fileText, type Secret } from './current.ts';

const files = ['tls.crt', 'ca.crt'];

/** The first write to someone else's Secret may rewrite its files, so this names all that they lose. */
export function describeAdoption(name: string, before: Secret | undefined, after: Secret): Diagnostic {
  const kept = `Kept the certificate that was in ${name}`;
  const damage = damagedBlock(before);
  if (damage && !damagedBlock(after)) return warning('Adopted', `${kept}, and left a part out: ${withoutCure(damage)}`);

  const stays = new Set(files.flatMap((file) => certsIn(after, file)).map(({ fingerprint }) => fingerprint));
  const certs = distinctCerts(files.flatMap((file) => certsIn(before, file)));
  const others = (secret: Secret | undefined): string[] =>
    files.flatMap((file) => readCertFile(fileText(secret, file)).others.map((other) => `${other} in ${file}`));
  const lost = [
    ...certs.filter(({ fingerprint }) => !stays.has(fingerprint)).map((cert) => describeCert(cert).slice(0, 200)),
    ...new Set(others(before).filter((other) => !others(after).includes(other))),
  ];
  return { reason: 'Adopted', message: lost.length > 0 ? `${kept}, and left out ${firstFew(lost)}.` : `${kept}.` };
}
