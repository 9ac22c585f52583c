/** Only the choice is tested here, so nothing is sent to any of these addresses. */
import { expect, it } from 'vitest';
import { isFollowed } from './redirects.ts';

const follows = (next: string, start = 'http://shop.test'): boolean => isFollowed(new URL(next), new URL(start));

it.each(['https://other.test/', 'http://other.test:443/', 'http://93.184.215.14/', 'https://[2606:2800:21f::1]/'])(
  'follows to %s',
  (next) => expect(follows(next)).toBe(true),
);

it.each([
  ...['ftp://other.test/', 'https://other.test:8443/', 'http://93.184.215.14:8080/', 'http://10.0.0.1/'],
  ...['http://127.0.0.1/', 'http://0x7f.1/', 'http://169.254.169.254/', 'http://100.64.0.1/', 'http://192.0.2.1/'],
  ...['http://[::1]/', 'http://[fd00::1]/', 'http://[::ffff:10.0.0.1]/'],
])('does not follow to %s', (next) => expect(follows(next)).toBe(false));

it('follows back to the private address that is being validated', () => {
  expect(follows('https://10.0.0.1/', 'http://10.0.0.1')).toBe(true);
  expect(follows('https://10.0.0.2/', 'http://10.0.0.1')).toBe(false);
});
