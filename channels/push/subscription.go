package push

import (
	"crypto/ecdh"
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	webpush "github.com/SherClockHolmes/webpush-go"
)

const authSecretBytes = 16

// errRevoked is for the endpoint at .invalid that a browser gives a subscription it has dropped.
var errRevoked = errors.New("the browser has revoked the subscription")

// readSubscription reads a browser's PushSubscription JSON. Its errors quote none of it.
func readSubscription(secret []byte) (*webpush.Subscription, *url.URL, error) {
	subscription := new(webpush.Subscription)
	if err := json.Unmarshal(secret, subscription); err != nil {
		return nil, nil, errors.New("the subscription is not a PushSubscription's JSON")
	}
	endpoint, err := url.Parse(subscription.Endpoint)
	if err != nil || endpoint.Scheme != "https" || endpoint.Hostname() == "" || endpoint.User != nil {
		return nil, nil, errors.New("the subscription's endpoint is not a plain https URL")
	}
	if strings.HasSuffix(strings.TrimSuffix(strings.ToLower(endpoint.Hostname()), "."), ".invalid") {
		return nil, nil, errRevoked
	}
	if auth, err := decodeKey(subscription.Keys.Auth); err != nil || len(auth) != authSecretBytes {
		return nil, nil, errors.New("the subscription's auth secret is not 16 bytes")
	}
	point, err := decodeKey(subscription.Keys.P256dh)
	if err == nil {
		_, err = ecdh.P256().NewPublicKey(point)
	}
	if err != nil {
		return nil, nil, errors.New("the subscription's p256dh is not a P-256 public key")
	}
	return subscription, endpoint, nil
}
