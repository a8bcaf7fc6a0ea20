// Package manifest reads users' manifests as the API server would, and writes objects
// out as manifests.
package manifest

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"quintet.dev/cli/internal/spell"
)

// maxSize is the most that a file may hold. Parsing takes some forty times as much memory.
const maxSize = 32 << 20

// Document is one object of a file, not yet typed.
type Document struct {
	// Source is FILE:LINE.
	Source string
	Object *unstructured.Unstructured

	part     part
	node     *yaml.Node
	warnings []string
}

// Read returns the objects in files and folders. The path "-" is stdin.
func Read(stdin io.Reader, paths []string, recursive bool) ([]Document, error) {
	var documents []Document
	var empty []string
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
			if documents = append(documents, found...); len(found) == 0 {
				empty = append(empty, title(file)+" holds no object")
			}
		}
	}
	// With no object at all, each command has its own complaint.
	if len(documents) > 0 {
		documents[0].warnings = append(empty, documents[0].warnings...)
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
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			files = append(files, filepath.Join(root, path))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file; -R also reads the folders within it", root)
	}
	return files, err
}

func title(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

func readFile(in io.Reader, path string) ([]Document, error) {
	name := title(path)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	text, err := io.ReadAll(io.LimitReader(in, maxSize+1))
	if err == nil && len(text) > maxSize {
		err = fmt.Errorf("it is larger than %d MiB; split it into several files", maxSize>>20)
	}
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}

	var documents []Document
	for _, part := range split(name, text) {
		found, err := readPart(part)
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

func readPart(p part) ([]Document, error) {
	encoded, err := p.toJSON()
	if err != nil {
		return nil, err
	}
	node := p.tree()
	var content map[string]any
	if err := utiljson.Unmarshal(encoded, &content); err != nil {
		return nil, fmt.Errorf("%s: this is not a Kubernetes object: it must be a map with apiVersion and kind", p.source(node))
	}
	if content == nil {
		return nil, nil
	}
	var warnings []string
	if node != nil {
		if warnings, err = p.repeats(node, true); err != nil {
			return nil, err
		}
	}
	documents, err := unwrap(p, node, content)
	if len(documents) > 0 {
		documents[0].warnings = warnings
	}
	return documents, err
}

// unwrap returns the items of a List, or else the object itself.
func unwrap(p part, node *yaml.Node, content map[string]any) ([]Document, error) {
	object := &unstructured.Unstructured{Object: content}
	document := Document{Source: p.source(node), Object: object, part: p, node: node}
	if object.GetAPIVersion() == "" || object.GetKind() == "" {
		for key := range content {
			if meant := spell.Nearest(key, []string{"apiVersion", "kind"}); meant != "" {
				return nil, fmt.Errorf("%s: there is no field %+q; did you mean %s?", document.At(key), key, meant)
			}
		}
		return nil, fmt.Errorf("%s: the object needs both apiVersion and kind", document.Source)
	}
	if !strings.HasSuffix(object.GetKind(), "List") || !object.IsList() {
		return []Document{document}, nil
	}
	var documents []Document
	for i, item := range content["items"].([]any) {
		itemContent, _ := item.(map[string]any)
		itemNode := node
		if node != nil {
			itemNode = locate(node, node, fmt.Sprintf("items[%d]", i))
		}
		// The items of a list from the API server leave their kind to it.
		if kind := strings.TrimSuffix(object.GetKind(), "List"); kind != "" && itemContent != nil && itemContent["kind"] == nil && itemContent["apiVersion"] == nil {
			itemContent["apiVersion"], itemContent["kind"] = object.GetAPIVersion(), kind
		}
		found, err := unwrap(p, itemNode, itemContent)
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}
