package jsplugin

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/dop251/goja"
	"github.com/google/uuid"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// byteNatives do the work on bytes that is too slow in an interpreter. They take a
// Uint8Array, and give an ArrayBuffer.
func (v *vm) byteNatives() map[string]any {
	buffer := func(data []byte, err error) (goja.ArrayBuffer, error) { return v.runtime.NewArrayBuffer(data), err }
	return map[string]any{
		"encode": func(text, encoding string) (goja.ArrayBuffer, error) { return buffer(toBytes(text, encoding), nil) },
		"decode": toText,
		"charset": func(label string) string {
			encoding, err := htmlindex.Get(label)
			if err != nil {
				return ""
			}
			name, _ := htmlindex.Name(encoding)
			return name
		},
		"digest": func(algorithm string, data []byte) (goja.ArrayBuffer, error) {
			return buffer(digest(algorithm, data, func(h func() hash.Hash) hash.Hash { return h() }))
		},
		"hmac": func(algorithm string, data, key []byte) (goja.ArrayBuffer, error) {
			return buffer(digest(algorithm, data, func(h func() hash.Hash) hash.Hash { return hmac.New(h, key) }))
		},
		"randomize":  func(data []byte) { _, _ = rand.Read(data) }, // It never fails.
		"equal":      hmac.Equal,
		"isUTF8":     utf8.Valid,
		"uuid":       uuid.NewString,
		"compress":   func(kind string, data []byte) (goja.ArrayBuffer, error) { return buffer(compress(kind, data)) },
		"decompress": func(kind string, data []byte) (goja.ArrayBuffer, error) { return buffer(decompress(kind, data)) },
		"ipVersion": func(text string) int {
			address, _ := netip.ParseAddr(text)
			return map[int]int{32: 4, 128: 6}[address.BitLen()]
		},
	}
}

// toBytes skips or stops at bad input, as Node does.
func toBytes(text, encoding string) []byte {
	switch encoding {
	case "hex":
		data, _ := hex.DecodeString(text)
		return data
	case "base64", "base64url":
		text, _, _ = strings.Cut(text, "=")
		data, _ := base64.RawStdEncoding.DecodeString(strings.Map(base64Digit, text))
		return data
	}
	return []byte(text)
}

func base64Digit(r rune) rune {
	switch {
	case r == '-':
		return '+'
	case r == '_':
		return '/'
	case r == '+', r == '/', r >= '0' && r <= '9', r >= 'A' && r <= 'Z', r >= 'a' && r <= 'z':
		return r
	}
	return -1
}

func toText(data []byte, encoding string) (string, error) {
	switch encoding {
	case "hex":
		return hex.EncodeToString(data), nil
	case "base64":
		return base64.StdEncoding.EncodeToString(data), nil
	case "base64url":
		return base64.RawURLEncoding.EncodeToString(data), nil
	case "binary": // Each byte is the character of that number.
		return charmap.ISO8859_1.NewDecoder().String(string(data))
	case "utf8", "utf-8":
		return unicode.UTF8.NewDecoder().String(string(data))
	}
	charset, err := htmlindex.Get(encoding)
	if err != nil {
		return "", err
	}
	return charset.NewDecoder().String(string(data))
}

func digest(algorithm string, data []byte, begin func(func() hash.Hash) hash.Hash) ([]byte, error) {
	kind := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New,
		"sha384": sha512.New384, "sha512": sha512.New, "sha512256": sha512.New512_256,
		"sha3256": func() hash.Hash { return sha3.New256() }, "sha3512": func() hash.Hash { return sha3.New512() },
	}[strings.ReplaceAll(strings.ToLower(algorithm), "-", "")]
	if kind == nil {
		return nil, fmt.Errorf("dsh has no hash %.40q for plugins", algorithm)
	}
	h := begin(kind)
	h.Write(data)
	return h.Sum(nil), nil
}

func compress(kind string, data []byte) ([]byte, error) {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch kind {
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "zlib":
		w = zlib.NewWriter(&packed)
	default:
		w, _ = flate.NewWriter(&packed, flate.DefaultCompression) // It fails only on a bad level.
	}
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func decompress(kind string, data []byte) (_ []byte, err error) {
	var r io.Reader
	switch packed := bytes.NewReader(data); kind {
	case "gzip":
		r, err = gzip.NewReader(packed)
	case "zlib":
		r, err = zlib.NewReader(packed)
	default:
		r = flate.NewReader(packed)
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
