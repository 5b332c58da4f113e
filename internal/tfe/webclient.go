package tfe

import "net/http"

// WebClient returns a client for a service other than the API, which goes through the
// same web proxy and trusts the same certificates. It follows no redirect, and never
// has the token.
func WebClient(opts Options) (*http.Client, error) {
	client, err := newHTTPClient(opts)
	if err == nil {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return client, err
}
