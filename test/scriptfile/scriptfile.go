// Package scriptfile writes the scripts that tests inspect.
package scriptfile

import (
	"os"
	"path/filepath"
	"testing"
)

// Write makes the file and its folders, and returns the path.
func Write(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}
