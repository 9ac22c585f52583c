import java.io.FileInputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManagerFactory;

/** Usage: Handshake PORT ROOTS_FILE... Prints one verdict for each file and each of Java's two trust managers. */
public class Handshake {
  public static void main(String[] args) throws Exception {
    for (int file = 1; file < args.length; file++) {
      KeyStore roots = KeyStore.getInstance("PKCS12");
      roots.load(null, null);
      for (var root : CertificateFactory.getInstance("X.509").generateCertificates(new FileInputStream(args[file]))) {
        roots.setCertificateEntry("root" + roots.size(), root);
      }
      for (String algorithm : new String[] {"PKIX", "SunX509"}) {
        TrustManagerFactory trust = TrustManagerFactory.getInstance(algorithm);
        trust.init(roots);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        try (SSLSocket socket = (SSLSocket) context.getSocketFactory().createSocket("127.0.0.1", Integer.parseInt(args[0]))) {
          socket.startHandshake();
          System.out.println("OK");
        } catch (javax.net.ssl.SSLException refusal) {
          System.out.println("refused");
        }
      }
    }
  }
}
