package override

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"

	"quintet.dev/services/ytsaurus/internal/yson"
)

// Each format is written with its keys sorted, so equal values give equal bytes.

// ToJSON converts YSON to JSON on one line.
func ToJSON(text string) (string, error) { return convert(text, json.Marshal) }

// ToJS converts YSON to a CommonJS module that exports the value.
func ToJS(text string) (string, error) {
	value, err := ToJSON(text)
	if err != nil {
		return "", err
	}
	return "module.exports = " + value, nil
}

// ToYAML converts YSON to YAML.
func ToYAML(text string) (string, error) { return convert(text, yaml.Marshal) }

// ToTOML converts YSON to TOML, which has no null: a key whose value is "#" is left out.
func ToTOML(text string) (string, error) { return convert(text, toml.Marshal) }

func convert(text string, marshal func(any) ([]byte, error)) (string, error) {
	value, err := yson.Parse(text)
	if err != nil {
		return "", err
	}
	tree, err := plain(value, "")
	if err != nil {
		return "", err
	}
	written, err := marshal(tree)
	return string(written), err
}

// plain returns a value as the encoders take it. An error gives the path of what they cannot hold.
func plain(value yson.Value, path string) (any, error) {
	var err error
	switch value := value.(type) {
	case yson.Entity:
		return nil, nil
	case yson.Attributed:
		return nil, fmt.Errorf("%s has attributes, which only a YSON file can hold; remove them", path)
	case yson.Float:
		if f := float64(value); math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, fmt.Errorf("%s is not a finite number, which only a YSON file can hold; give a number", path)
		}
	case yson.List:
		list := make([]any, len(value))
		for i, item := range value {
			if list[i], err = plain(item, fmt.Sprintf("%s/%d", path, i)); err != nil {
				return nil, err
			}
		}
		return list, nil
	case yson.Map:
		m := make(map[string]any, len(value))
		for _, entry := range value {
			if m[entry.Key], err = plain(entry.Value, path+"/"+entry.Key); err != nil {
				return nil, err
			}
		}
		return m, nil
	}
	return value, nil
}
