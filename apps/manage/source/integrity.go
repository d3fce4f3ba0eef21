package source

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
)

// integrityOf writes a hash as npm does.
func integrityOf(data []byte) string { return subresourceHash("sha512", sha512.New(), data) }

func subresourceHash(algorithm string, h hash.Hash, data []byte) string {
	h.Write(data)
	return algorithm + "-" + base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// checkIntegrity holds data to the strongest of the hashes in a list.
func checkIntegrity(data []byte, integrity string) error {
	for _, algorithm := range []struct {
		name string
		new  func() hash.Hash
	}{{"sha512", sha512.New}, {"sha384", sha512.New384}, {"sha256", sha256.New}, {"sha1", sha1.New}} {
		isOther := func(hash string) bool { return !strings.HasPrefix(hash, algorithm.name+"-") }
		wanted := slices.DeleteFunc(strings.Fields(integrity), isOther)
		if len(wanted) == 0 {
			continue
		}
		if got := subresourceHash(algorithm.name, algorithm.new(), data); !slices.Contains(wanted, got) {
			return mismatch(got, wanted[0])
		}
		return nil
	}
	return errors.New("there is no hash to check its integrity against")
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func checkDigest(data []byte, digest string) error {
	if got := digestOf(data); got != digest {
		return mismatch(got, digest)
	}
	return nil
}

func mismatch(got, wanted string) error {
	return fmt.Errorf("the integrity check failed: its hash is %s, and should be %.100s", got, wanted)
}
