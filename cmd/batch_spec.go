package cmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"notifyctl/internal/message"
	"notifyctl/internal/message/messagefile"
	"notifyctl/internal/message/segment"
	"notifyctl/internal/problem"
	"notifyctl/internal/render"
	"notifyctl/store"
)

// specSource is a batch file and the flags that stand in for its front matter.
type specSource struct {
	file, subject, kind, key string
	audience                 message.Spec
	// These two change the file's audience, while the flags in audience replace it.
	where      []string
	allTenants bool
	// toRender is for a command that needs content, but no audience.
	toRender bool
	// stored is the id of the batch that withSpec read, or 0 for a file.
	stored int64
}

func (s *specSource) addContentFlags(flags *pflag.FlagSet) {
	flags.Var(nonEmpty(&s.file), "file", "the batch's Markdown or HTML `file`, or - for standard input")
	flags.Var(nonEmpty(&s.subject), "subject", "the subject, in place of the file's")
}

func (s *specSource) addFlags(flags *pflag.FlagSet) {
	s.addContentFlags(flags)
	flags.Var(nonEmpty(&s.kind), "kind", "route it as this kind (default optional e-mail)")
	flags.StringArrayVar(&s.audience.Groups, "group", nil,
		"include this `group`, at any depth; any audience flag replaces the file's whole audience")
	flags.StringArrayVar(&s.audience.Contacts, "contact", nil, "include the contact with this `id`")
	flags.StringArrayVar(&s.audience.ExcludeGroups, "exclude-group", nil, "leave out this `group`")
	flags.BoolVar(&s.audience.All, "all", false, "include all of the tenant's contacts")
	flags.Var(identifier(&s.audience.RestOf, "batch"), "rest-of", "include whoever this cancelled batch certainly did not reach")
	flags.StringArrayVar(&s.where, "where", nil, "only those for whom this `condition` holds, such as plan=pro; may be repeated")
	flags.BoolVar(&s.allTenants, "all-tenants", false, "draw the audience from every tenant's groups of those names")
}

func includesAnyone(s message.Spec) bool {
	return len(s.Groups) > 0 || len(s.Contacts) > 0 || s.All || s.RestOf != 0
}

func (s *specSource) hasAudience() bool {
	return includesAnyone(s.audience) || len(s.audience.ExcludeGroups) > 0
}

// read makes a spec from the file and the flags, and takes the file's key unless a flag gave one.
func (s *specSource) read(ctx context.Context, a *app, db *store.Store) (spec message.Spec, err error) {
	var file messagefile.File
	if s.file != "" {
		if file, err = readInput(a, s.file, messagefile.Parse); err != nil {
			return spec, err
		}
	}
	if spec, err = s.selection(file); err != nil {
		return spec, err
	}
	s.key = cmp.Or(s.key, file.Key)
	file.Subject = cmp.Or(s.subject, file.Subject)
	spec.Subject, spec.Kind = file.Subject, cmp.Or(s.kind, file.Kind)
	// The rest of a batch belongs to that batch's tenant.
	if file.Tenant == "" && spec.RestOf != 0 {
		if file.Tenant, err = db.BatchTenant(ctx, spec.RestOf); err != nil {
			return spec, err
		}
	}
	spec.Tenant, err = a.tenant(ctx, db, file.Tenant)
	if err == nil && s.file != "" {
		err = s.addContent(ctx, db, file, &spec)
	}
	if err == nil && !includesAnyone(spec) && !s.toRender {
		err = problem.Input.Errorf("there is no audience").
			Then("name one in the file, or with --group, --contact, --where, --all or --rest-of " +
				"(any audience flag replaces the file's whole audience)")
	}
	return spec, err
}

func (s *specSource) selection(file messagefile.File) (spec message.Spec, err error) {
	spec, where := s.audience, s.where
	if !s.hasAudience() {
		spec = message.Spec{
			Groups: file.Groups, Contacts: file.Contacts, ExcludeGroups: file.ExcludeGroups,
			All: file.All, RestOf: file.RestOf, AllTenants: file.AllTenants,
		}
		where = slices.Concat(file.Where, where)
	}
	if spec.Where, err = segment.Parse(where); err != nil {
		return spec, problem.Input.Errorf("%w", err)
	}
	spec.AllTenants = spec.AllTenants || s.allTenants
	// An empty list of groups, as a script may write it, must not turn into everybody.
	spec.All = spec.All || len(where) > 0 && !includesAnyone(spec) && !file.NamesAudience
	return spec, nil
}

func (s *specSource) addContent(ctx context.Context, db *store.Store, file messagefile.File, spec *message.Spec) error {
	source, err := file.Source(s.file)
	if err != nil {
		return problem.Input.Errorf("%s: %w", inputName(s.file), err)
	}
	template, err := render.CompileChecked(source)
	if err != nil {
		return problem.Input.Errorf("%s: %w", inputName(s.file), err)
	}
	spec.SetSource(source)
	var paths []string
	for _, name := range file.Attachments {
		paths = append(paths, messagefile.Beside(s.file, name))
	}
	attachments, err := message.ReadAttachments(paths)
	if err != nil {
		return fmt.Errorf("%s: %w", inputName(s.file), err)
	}
	for _, attachment := range attachments {
		spec.Attach(attachment)
	}
	spec.Fields, err = db.ContactFields(ctx, *spec, template.Fields())
	return err
}

// withSpec opens the database for an action on a stored batch, or else on what the flags make.
func (a *app) withSpec(source *specSource, run func(ctx context.Context, db *store.Store, spec message.Spec) error) action {
	fromFlags := a.withStore(func(ctx context.Context, db *store.Store, _ []string) error {
		spec, err := source.read(ctx, a, db)
		if err != nil {
			return err
		}
		return run(ctx, db, spec)
	})
	fromBatch := a.withBatch(func(ctx context.Context, db *store.Store, id int64) error {
		source.stored = id
		spec, err := db.BatchSpec(ctx, id)
		if err != nil {
			return err
		}
		return run(ctx, db, spec)
	})
	return func(ctx context.Context, args []string) error {
		switch {
		case args[0] == "" && source.file == "" && source.toRender:
			return problem.Input.Errorf("there is nothing to render").Then("give a batch's id, or --file")
		case args[0] == "":
			return fromFlags(ctx, args)
		case source.hasAudience() || source.where != nil || source.allTenants || source.file+source.subject+source.kind != "":
			return problem.Input.Errorf("a stored batch cannot be changed by flags").
				Then("give either its id, or --file and the other flags")
		}
		return fromBatch(ctx, args)
	}
}
