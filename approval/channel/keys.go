package channel

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Keys returns a struct type with a tagged field for every key that an entry of
// `channels` may have. Entries are decoded into it, and a schema can be made from it.
func Keys() reflect.Type { return allKeys() }

var allKeys = sync.OnceValue(func() reflect.Type {
	var typeFields []reflect.StructField
	users := map[string][]string{} // by key, the types that have it
	for _, t := range channelTypes() {
		for field := range keyFields(t.sender) {
			key := keyOf(field)
			if users[key] == nil {
				typeFields = append(typeFields, field)
			}
			users[key] = append(users[key], t.name)
		}
	}

	var all []reflect.StructField
	for field := range keyFields(&Config{}) {
		if keyOf(field) == "type" {
			field = withTag(field, "enum", strings.Join(typeNames(), ","))
		}
		if users[keyOf(field)] == nil {
			all = append(all, field)
		}
	}
	for _, field := range typeFields {
		doc := strings.Join(users[keyOf(field)], ", ") + ": " + field.Tag.Get("doc")
		all = append(all, withTag(field, "doc", doc))
	}
	return reflect.StructOf(all)
})

// withTag overrides one tag: of two with one name, the first counts.
func withTag(field reflect.StructField, name, value string) reflect.StructField {
	field.Tag = reflect.StructTag(fmt.Sprintf("%s:%q %s", name, value, field.Tag))
	return field
}

func keyOf(field reflect.StructField) string { return field.Tag.Get("yaml") }

// keyFields yields the fields that are keys, given a pointer to a struct.
func keyFields(config any) iter.Seq2[reflect.StructField, reflect.Value] {
	return func(yield func(reflect.StructField, reflect.Value) bool) {
		value := reflect.ValueOf(config).Elem()
		for _, field := range reflect.VisibleFields(value.Type()) {
			if keyOf(field) != "" && !yield(field, value.FieldByIndex(field.Index)) {
				return
			}
		}
	}
}

func keyNames(config any) []string {
	var names []string
	for field := range keyFields(config) {
		names = append(names, keyOf(field))
	}
	return names
}

// isTypeKey reports whether a key belongs to some types, and not to every channel.
func isTypeKey(key string) bool {
	return slices.ContainsFunc(channelTypes(), func(t channelType) bool {
		return slices.Contains(keyNames(t.sender), key)
	})
}

// copyKeys copies the keys that two structs share. Both are given as pointers.
func copyKeys(to, from any) {
	values := map[string]reflect.Value{}
	for field, value := range keyFields(from) {
		values[keyOf(field)] = value
	}
	for field, target := range keyFields(to) {
		if value, ok := values[keyOf(field)]; ok {
			target.Set(value)
		}
	}
}
