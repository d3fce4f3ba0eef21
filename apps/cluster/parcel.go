package cluster

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	maxPlainBytes = 64 << 10
	// maxPackedBytes is below Temporal's limit of 2 MB for a payload, even in base64.
	maxPackedBytes   = 1 << 20
	maxUnpackedBytes = 1 << 30
)

// parcel is a value of any size: in the payload, as it is or compressed, or else in the exchange.
type parcel struct {
	Plain  json.RawMessage `json:"plain,omitzero"`
	Packed []byte          `json:"packed,omitzero"`
	Ref    string          `json:"ref,omitzero"`
	Commit string          `json:"commit,omitzero"`
}

// encode returns a value's JSON without secrets.
func encode(value any, secrets *strings.Replacer) []byte {
	return []byte(secrets.Replace(string(jsonx.Must(value))))
}

// inline returns a parcel that needs no exchange, or fails with [TooLarge].
func inline(what string, data []byte) (parcel, error) {
	if len(data) <= maxPlainBytes {
		return parcel{Plain: data}, nil
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return parcel{}, err
	}
	defer encoder.Close()
	packed := encoder.EncodeAll(data, nil)
	if len(packed) > maxPackedBytes {
		const message = "%s is %d KiB when compressed, and only %d KiB can go through Temporal: use --exchange"
		return parcel{}, TooLarge.Errorf(message, what, len(packed)>>10, maxPackedBytes>>10)
	}
	return parcel{Packed: packed}, nil
}

// open decodes a parcel. One that is in the exchange must have been fetched into from.
func (p parcel) open(ctx context.Context, from *repository, value any) (err error) {
	data := []byte(p.Plain)
	switch {
	case p.Commit != "" && from == nil:
		err = ExchangeFailed.Errorf("it is in an exchange, and there is no --exchange")
	case p.Commit != "":
		data, err = from.readParcel(ctx, p.Commit)
	case p.Packed != nil:
		data, err = unpack(p.Packed)
	}
	if err != nil {
		return err
	}
	return jsonx.Unmarshal(data, value)
}

func unpack(packed []byte) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxUnpackedBytes))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(packed, nil)
}
