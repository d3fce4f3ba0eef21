package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// registries is a client of the user's npm registries.
type registries struct {
	settings npmrc
	client   *http.Client
	listings sync.Map // by package, a func() (*listing, error) that asks once
}

// listing is what a registry knows of a package.
type listing struct {
	Tags     map[string]string  `json:"dist-tags"`
	Versions map[string]release `json:"versions"`
}

type release struct {
	Deprecated any `json:"deprecated"`
	Dist       struct {
		Tarball   string `json:"tarball"`
		Integrity string `json:"integrity"`
		Shasum    string `json:"shasum"`
	} `json:"dist"`
}

func (f *Fetcher) connect() error {
	if f.npm != nil {
		return nil
	}
	settings, err := readNpmrc(f.Env)
	if err != nil {
		return err
	}
	transport, err := settings.transport(f.proxies(), f.Env)
	if err == nil {
		f.npm = &registries{settings: settings, client: newClient(transport)}
	}
	return err
}

func (f *Fetcher) fetchNPM(ctx context.Context, spec Spec, got *Fetched) (err error) {
	if err := f.connect(); err != nil {
		return err
	}
	if got.Resolved, err = f.npm.choose(ctx, spec.Address, cmp.Or(got.Resolved, spec.Ref)); err != nil {
		return err
	}
	data, err := f.npm.tarball(ctx, spec.Address, got.Resolved)
	if err != nil {
		return err
	}
	return f.accept(data, "", got)
}

// get sends a registry's credentials to its own host alone, unless the address has some of its own.
func (r *registries) get(ctx context.Context, registry, address string, header http.Header) ([]byte, error) {
	authorization := r.settings.authorization(address)
	if home, err := url.Parse(registry); err == nil && strings.HasPrefix(address, home.Scheme+"://"+home.Host+"/") {
		authorization = cmp.Or(authorization, r.settings.authorization(registry))
	}
	downgraded := strings.HasPrefix(registry, "https:") && !strings.HasPrefix(address, "https:")
	if authorization != "" && !downgraded {
		header.Set("Authorization", authorization)
	}
	data, err := get(ctx, r.client, address, header)
	switch statusOf(err) {
	case http.StatusNotFound:
		return nil, fmt.Errorf("it is not in the registry %s", withoutPassword(registry))
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("%w: check the token for %s in your .npmrc", err, withoutPassword(registry))
	}
	return data, err
}

func (r *registries) list(ctx context.Context, name string) (*listing, error) {
	ask, _ := r.listings.LoadOrStore(name, sync.OnceValues(func() (*listing, error) {
		registry := r.settings.registry(name)
		brief := http.Header{"Accept": {"application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*"}}
		data, err := r.get(ctx, registry, registry+"/"+strings.Replace(name, "/", "%2f", 1), brief)
		if err != nil {
			return nil, err
		}
		found := new(listing)
		if err := jsonx.Unmarshal(data, found); err != nil {
			return nil, fmt.Errorf("%s does not answer as an npm registry: %w", withoutPassword(registry), err)
		}
		return found, nil
	}))
	return ask.(func() (*listing, error))()
}

// choose picks a version as npm does: the latest if that fits, or else the highest that is not deprecated.
func (r *registries) choose(ctx context.Context, name, wanted string) (string, error) {
	found, err := r.list(ctx, name)
	if err != nil {
		return "", err
	}
	if wanted == "" || wanted == "*" && found.Tags["latest"] != "" {
		wanted = "latest"
	}
	if tagged := found.Tags[wanted]; tagged != "" && !isVersion(wanted) {
		return tagged, nil
	}
	versions := slices.SortedFunc(maps.Keys(found.Versions), func(a, b string) int { return compareVersions(b, a) })
	allowed := parseRange(wanted)
	fitting := slices.DeleteFunc(slices.Clone(versions), func(version string) bool { return !allowed.has(version) })
	if len(fitting) == 0 {
		return "", fmt.Errorf("no version matches %.80q (the newest are %.200s)",
			wanted, strings.Join(versions[:min(len(versions), 5)], ", "))
	}
	if slices.Contains(fitting, found.Tags["latest"]) {
		return found.Tags["latest"], nil
	}
	isKept := func(version string) bool {
		reason, _ := found.Versions[version].Deprecated.(string)
		return reason == ""
	}
	return fitting[max(0, slices.IndexFunc(fitting, isKept))], nil
}

// tarball downloads a version, and holds it to the registry's hash.
func (r *registries) tarball(ctx context.Context, name, version string) ([]byte, error) {
	found, err := r.list(ctx, name)
	if err != nil {
		return nil, err
	}
	dist, registry := found.Versions[version].Dist, r.settings.registry(name)
	if dist.Tarball == "" {
		return nil, fmt.Errorf("the registry has no version %.80s", version)
	}
	// A mirror may pass the public registry's addresses on.
	if rest, ok := strings.CutPrefix(dist.Tarball, publicRegistry+"/"); ok {
		dist.Tarball = registry + "/" + rest
	}
	data, err := r.get(ctx, registry, dist.Tarball, http.Header{})
	if err != nil {
		return nil, err
	}
	if sum, _ := hex.DecodeString(dist.Shasum); len(sum) > 0 && dist.Integrity == "" {
		dist.Integrity = "sha1-" + base64.StdEncoding.EncodeToString(sum)
	}
	return data, checkIntegrity(data, dist.Integrity)
}
