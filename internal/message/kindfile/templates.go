package kindfile

import (
	"fmt"

	"notifyctl/internal/message"
	"notifyctl/internal/message/messagefile"
	"notifyctl/internal/render"
	"notifyctl/store"
)

// Many kinds may name one large file.
const maxTemplateBytes = 16 << 20

// ReadTemplates reads and checks the templates that the kinds file at path names.
func ReadTemplates(file store.Declarations, path string) (err error) {
	total := 0
	read := func(name string, check func(render.Source) (*message.Template, error)) (*message.Template, error) {
		if name == "" {
			return nil, nil
		}
		name = messagefile.Beside(path, name)
		source, err := messagefile.ReadTemplate(name)
		if err != nil {
			return nil, err
		}
		total += source.Size()
		template, err := check(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return template, nil
	}
	for i := range file.Kinds {
		kind := &file.Kinds[i]
		kind.Template, err = read(kind.TemplateFile, message.NewTemplate)
		if err == nil {
			kind.DigestTemplate, err = read(kind.DigestTemplateFile, message.NewDigestTemplate)
		}
		if err != nil {
			return fmt.Errorf("kind %s: %w", kind.Key, err)
		}
		if total > maxTemplateBytes {
			return fmt.Errorf("the templates are larger than %d MiB together", maxTemplateBytes>>20)
		}
	}
	return nil
}
