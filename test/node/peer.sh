#!/bin/busybox sh
# A workload: it serves mutual TLS, and keeps calling the other Pods of its namespace, with OpenSSL as the judge at both ends.
# It loads its key, chain and roots once, and never again. Each call adds a line to /shared/NAMESPACE/calls.
shared=/shared/$NAMESPACE
mkdir -p "$shared/peers"
cd /tmp || exit 1
# By way of ..data, so that all are of one version.
cp "$(readlink -f /tls/..data)"/* .
awk '/BEGIN CERTIFICATE/ { n++ } n == 1 { print >"leaf.pem" } n > 1 { print >"issuers.pem" }' "$CHAIN"
own="-cert leaf.pem -key $KEY -CAfile ca.crt -no-CApath -no-CAstore -verify_return_error"
[ -f issuers.pem ] && own="$own -cert_chain issuers.pem"
signer=$(openssl x509 -in leaf.pem -noout -ext authorityKeyIdentifier | tail -1 | tr -d ' :')
self="$signer/$(grep -c 'BEGIN CERTIFICATE' ca.crt)"

openssl s_server -accept 8443 -www -Verify 5 $own >server.log 2>&1 &
until grep -q ACCEPT server.log; do
  kill -0 $! || { echo "unstarted $self" $(cat server.log) >>"$shared/calls"; exit 1; }
  sleep 0.5
done
echo "$self" >"$shared/$IP"
mv "$shared/$IP" "$shared/peers/$IP"
trap 'rm "$shared/peers/$IP"; exit 0' TERM

while :; do
  for peer in "$shared"/peers/*; do
    address=${peer##*/}
    [ "$address" != "$IP" ] && read -r other <"$peer" || continue
    reply=$(printf 'GET / HTTP/1.0\r\n\r\n' | timeout 120 openssl s_client -quiet -connect "$address:8443" $own 2>&1)
    case $reply in
    *'200 ok'*) result=ok ;;
    *'verify error'* | *alert*) result=refused ;;
    # A Pod that has said that it is leaving need not answer.
    *) [ -f "$peer" ] && result=unanswered || continue ;;
    esac
    echo "$result $self $other" $([ $result = ok ] || echo "$reply") >>"$shared/calls"
    sleep 2
  done
  sleep 1
done
