import { once } from 'node:events';
import { connect, createServer } from 'node:tls';

const identity = (files) => ({ key: files['tls.key'], cert: files['tls.crt'], ca: files['ca.crt'] });

/** A real mutual TLS handshake between two copies of Secrets. Returns "OK", or who refused and why. */
export async function handshake(serverFiles, clientFiles, servername) {
  const server = createServer({ ...identity(serverFiles), requestCert: true, rejectUnauthorized: false }, (socket) => {
    socket
      .on('error', () => undefined)
      .end(socket.authorized ? 'OK' : `the server refused: ${socket.authorizationError}`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = connect({ ...identity(clientFiles), host: '127.0.0.1', port: server.address().port, servername });
  try {
    return String((await once(client, 'data'))[0]);
  } catch (error) {
    return `the client refused: ${error.code}`;
  } finally {
    client.destroy();
    server.close();
  }
}
