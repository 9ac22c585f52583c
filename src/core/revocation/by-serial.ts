import { revokeSerialPrefix } from '../../api/annotations.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import type { Resource } from '../../runtime/store.ts';
import { serialId } from './list.ts';

/** A request to revoke by serial number is an annotation on the issuer, and its answer is added to its value. */

const arrow = ' => ';

export interface SerialRequest {
  annotation: string;
  /** As written. */
  serial: string;
  asked: string;
  answer?: string;
}

/** As people copy it: from openssl, a browser or Vault. It is given in whole bytes, with no leading zero byte. */
export function readSerial(text: string): string | undefined {
  const hex = serialId(
    text
      .trim()
      .toLowerCase()
      .replace(/^(serial=|0x)/, '')
      .replace(/[-:\s]/g, ''),
  );
  return /^[0-9a-f]{1,48}$/.test(hex) ? hex.padStart(hex.length + (hex.length % 2), '0') : undefined;
}

export const serialRequests = ({ metadata }: Resource): SerialRequest[] =>
  Object.entries(metadata.annotations ?? {}).flatMap(([annotation, value]) => {
    if (!annotation.startsWith(revokeSerialPrefix)) return [];
    const [asked = '', ...answer] = String(value).split(arrow);
    return {
      annotation,
      serial: annotation.slice(revokeSerialPrefix.length),
      asked,
      answer: answer.join(arrow) || undefined,
    };
  });

export const answered = ({ asked }: SerialRequest, { reason, message }: Diagnostic): string =>
  `${asked}${arrow}${reason}: ${message}`;

export const noSerials =
  'Only an issuer of the type ca, vault or cfssl revokes by serial number. Use "perennial revoke NAME --all".';
