package mcp

import (
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
)

func TestARoundedIDIsNotShownAsExact(t *testing.T) {
	shown := render(&sdk.CallToolResult{StructuredContent: object{"ids": []any{7.0, 1234567890123456789.0}}}).Text
	assert.JSONEq(t, `{"ids": [7, "[about 1.2345678901234568e+18: its last digits were lost]"]}`, shown)
}
