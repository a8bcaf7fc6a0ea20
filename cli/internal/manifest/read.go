// Package manifest reads users' manifests as the API server would, and writes objects
// out as manifests.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Document is one object of a file, not yet typed.
type Document struct {
	// Source is FILE:LINE.
	Source string
	Object *unstructured.Unstructured
}

// Read returns the objects in files and folders. The path "-" is stdin.
func Read(stdin io.Reader, paths []string, recursive bool) ([]Document, error) {
	var documents []Document
	for _, path := range paths {
		files, err := list(path, recursive)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found, err := readFile(stdin, file)
			if err != nil {
				return nil, err
			}
			documents = append(documents, found...)
		}
	}
	return documents, nil
}

func list(root string, recursive bool) ([]string, error) {
	if info, err := os.Stat(root); root == "-" || err == nil && !info.IsDir() {
		return []string{root}, nil
	} else if err != nil {
		return nil, err
	}
	var files []string
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && !recursive:
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)):
			files = append(files, filepath.Join(root, path))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file; -R also reads the folders within it", root)
	}
	return files, err
}

func readFile(in io.Reader, name string) ([]Document, error) {
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	text, err := io.ReadAll(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}

	var documents []Document
	for _, part := range split(text) {
		source := fmt.Sprintf("%s:%d", name, part.line)
		encoded, err := part.toJSON()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		var content map[string]any
		if err := utiljson.Unmarshal(encoded, &content); err != nil {
			return nil, fmt.Errorf("%s: this is not a Kubernetes object: it must be a map with apiVersion and kind", source)
		}
		if content == nil {
			continue
		}
		found, err := unwrap(Document{Source: source, Object: &unstructured.Unstructured{Object: content}})
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

type part struct {
	line   int
	text   []byte
	isJSON bool
}

func (p part) toJSON() ([]byte, error) {
	if p.isJSON {
		return p.text, nil
	}
	encoded, err := yaml.YAMLToJSON(p.text)
	if err != nil {
		// Blank lines in place of the earlier documents make the error's line the file's.
		_, err = yaml.YAMLToJSON(append(bytes.Repeat([]byte("\n"), p.line-1), p.text...))
	}
	return encoded, err
}

// split cuts a YAML stream before each document marker. Kubernetes' own reader does the
// same, but does not tell the line.
func split(text []byte) []part {
	if parts := splitJSON(text); parts != nil {
		return parts
	}
	parts := []part{{line: 1}}
	number := 0
	// To YAML a lone carriage return ends a line too.
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		number++
		if rest, ok := strings.CutPrefix(line, "---"); ok && (len(rest) == 0 || strings.ContainsRune(" \t\n", rune(rest[0]))) {
			parts = append(parts, part{line: number})
		}
		last := &parts[len(parts)-1]
		last.text = append(last.text, line...)
	}
	return parts
}

// splitJSON cuts a stream of JSON values, such as jq prints. It returns nil for any other text.
func splitJSON(text []byte) []part {
	var parts []part
	line := 1
	for decoder, start := json.NewDecoder(bytes.NewReader(text)), int64(0); ; start = decoder.InputOffset() {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return parts
		} else if err != nil {
			return nil
		}
		line += bytes.Count(text[start:decoder.InputOffset()], []byte("\n"))
		parts = append(parts, part{line: line - bytes.Count(value, []byte("\n")), text: value, isJSON: true})
	}
}

// unwrap returns the items of a List, or else the document itself.
func unwrap(document Document) ([]Document, error) {
	object := document.Object
	if object.GetAPIVersion() == "" || object.GetKind() == "" {
		return nil, fmt.Errorf("%s: the object needs both apiVersion and kind", document.Source)
	}
	if !strings.HasSuffix(object.GetKind(), "List") || !object.IsList() {
		return []Document{document}, nil
	}
	var documents []Document
	for i, item := range object.Object["items"].([]any) {
		content, _ := item.(map[string]any)
		found, err := unwrap(Document{Source: fmt.Sprintf("%s: items[%d]", document.Source, i), Object: &unstructured.Unstructured{Object: content}})
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}
