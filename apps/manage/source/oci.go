package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// This file pulls by hand because oras-go compiles its patterns at every start of the program.

const manifestTypes = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, " +
	"application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json"

type descriptor struct {
	MediaType   string            `json:"mediaType"`
	Digest      string            `json:"digest"`
	Annotations map[string]string `json:"annotations"`
	Platform    struct {
		Architecture string `json:"architecture"`
	} `json:"platform"`
}

func (d descriptor) title() string { return d.Annotations["org.opencontainers.image.title"] }

type ociManifest struct {
	Manifests []descriptor `json:"manifests"`
	Layers    []descriptor `json:"layers"`
}

// ociRepository is a client of one repository.
type ociRepository struct {
	client        *http.Client
	host, name    string
	scheme        string
	env           map[string]string
	authorization string
}

func (f *Fetcher) fetchOCI(ctx context.Context, spec Spec, got *Fetched) error {
	r := &ociRepository{client: newClient(f.transport()), scheme: "https", env: f.Env}
	r.host, r.name, _ = strings.Cut(spec.Address, "/")
	if r.host == "docker.io" {
		r.host = dockerHub
	}
	data, err := r.get(ctx, "manifests", cmp.Or(got.Resolved, spec.Ref))
	if err != nil {
		return err
	}
	got.Resolved = digestOf(data)
	layer, err := r.findLayer(ctx, data)
	if err != nil {
		return err
	}
	if data, err = r.content(ctx, "blobs", layer); err != nil {
		return err
	}
	return f.accept(data, layer.title(), got)
}

// findLayer returns the layer that holds the plugin, through one index if need be.
func (r *ociRepository) findLayer(ctx context.Context, data []byte) (descriptor, error) {
	manifest, err := jsonx.Decode[ociManifest](data)
	if err == nil && len(manifest.Manifests) > 0 {
		isWasm := func(d descriptor) bool { return d.Platform.Architecture == "wasm" }
		chosen := manifest.Manifests[max(0, slices.IndexFunc(manifest.Manifests, isWasm))]
		if data, err = r.content(ctx, "manifests", chosen); err != nil {
			return descriptor{}, err
		}
		manifest, err = jsonx.Decode[ociManifest](data)
	}
	if err != nil {
		return descriptor{}, fmt.Errorf("its manifest is malformed: %w", err)
	}
	layers := manifest.Layers
	if len(layers) > 1 {
		layers = slices.DeleteFunc(layers, func(d descriptor) bool {
			return !strings.Contains(d.MediaType, "wasm") && !matches(`\.(wasm|tgz|tar\.gz|ts|m?js)$`, d.title())
		})
	}
	if len(layers) != 1 {
		return descriptor{}, errors.New("it must have exactly one layer that is a .wasm file, a script or a .tgz")
	}
	return layers[0], nil
}

func (r *ociRepository) content(ctx context.Context, kind string, d descriptor) ([]byte, error) {
	if !matches(`^sha256:[0-9a-f]{64}$`, d.Digest) {
		return nil, fmt.Errorf("%.80q in its manifest is not a SHA-256 digest", d.Digest)
	}
	return r.get(ctx, kind, d.Digest)
}

// get signs in when it is asked to, and holds what it gets by digest to that digest.
func (r *ociRepository) get(ctx context.Context, kind, reference string) ([]byte, error) {
	try := func() ([]byte, error) {
		header := http.Header{}
		if kind == "manifests" {
			header.Set("Accept", manifestTypes)
		}
		if r.authorization != "" {
			header.Set("Authorization", r.authorization)
		}
		address := url.URL{Scheme: r.scheme, Host: r.host, Path: "/v2/" + r.name + "/" + kind + "/" + reference}
		return get(ctx, r.client, address.String(), header)
	}
	data, err := try()
	// As for Docker, only a registry on this machine may do without TLS.
	if errors.Is(err, http.ErrSchemeMismatch) && isLoopback((&url.URL{Host: r.host}).Hostname()) {
		r.scheme = "http"
		data, err = try()
	}
	if refusal, _ := errors.AsType[statusError](err); refusal.code == http.StatusUnauthorized {
		if err = r.signIn(ctx, refusal.challenge); err == nil {
			data, err = try()
		}
	}
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, fmt.Errorf("%w: check the name, or sign in with docker login %s", err, r.host)
	case err == nil && strings.Contains(reference, ":"):
		return data, checkDigest(data, reference)
	}
	return data, err
}

func (r *ociRepository) signIn(ctx context.Context, challenge string) error {
	login, err := dockerLogin(ctx, r.env, r.host)
	if err != nil {
		return err
	}
	header := http.Header{"Accept": {"application/json"}}
	if login != "" {
		r.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
		header.Set("Authorization", r.authorization)
	}
	if !strings.HasPrefix(strings.ToLower(challenge), "bearer ") {
		return nil
	}
	parameters := map[string]string{}
	for _, pair := range regexp.MustCompile(`(\w+)="([^"]*)"`).FindAllStringSubmatch(challenge, -1) {
		parameters[strings.ToLower(pair[1])] = pair[2]
	}
	realm, err := url.Parse(parameters["realm"])
	if err != nil || realm.Scheme != "https" && (r.scheme != "http" || !isLoopback(realm.Hostname())) {
		return fmt.Errorf("the registry asks for a sign-in at %.200q, which is not an https URL", parameters["realm"])
	}
	query := realm.Query()
	query.Set("service", parameters["service"])
	query.Set("scope", "repository:"+r.name+":pull")
	realm.RawQuery = query.Encode()
	data, err := get(ctx, r.client, realm.String(), header)
	if err != nil {
		return err
	}
	answer, err := jsonx.Decode[struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}](data)
	r.authorization = "Bearer " + cmp.Or(answer.Token, answer.AccessToken)
	return err
}
