package cmd

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"notifyctl/internal/compose/preview"
	"notifyctl/internal/message"
	"notifyctl/internal/message/messagefile"
	"notifyctl/internal/problem"
	"notifyctl/store"
)

// callSource is the flags that stand for a call of notify.send, and the file that stands for its kind's template.
type callSource struct {
	call       preview.Call
	data, file string
}

func (s *callSource) addFlags(flags *pflag.FlagSet) {
	flags.Var(nonEmpty(&s.file), "file", "use this template `file`, or with KIND this kinds file, in place of what is synced")
	flags.Var(nonEmpty(&s.data), "data", "a `file` with the JSON object, or the object itself")
	flags.Var(nonEmpty(&s.call.Contact), "contact", "use the fields and the language of the contact with this `id`")
	flags.Var(nonEmpty(&s.call.Locale), "locale", "use this language, such as de")
	flags.Var(nonEmpty(&s.call.URL), "url", "the `path` that the call would give")
	flags.BoolVar(&s.call.AsDigest, "digest", false, "use the digest_template, with sample items that each have the --data")
}

// read makes the call. db is nil if there is no contact or tenant to look up.
func (s *callSource) read(ctx context.Context, a *app, db *store.Store, kind string) (call preview.Call, err error) {
	call = s.call
	call.Kind, call.Tenant = kind, a.namedTenant()
	extension := filepath.Ext(s.file)
	switch isKindsFile := extension == ".yaml" || extension == ".yml"; {
	case kind == "" && (s.file == "" || isKindsFile):
		err = problem.Input.Errorf("missing KIND").Then("name a kind, or a template with --file")
	case isKindsFile:
		call.FromFile, err = s.declaredTemplate(a, kind)
	case s.file != "":
		call.FromFile, err = s.loneTemplate()
	}
	// Only a contact needs a tenant.
	if err == nil && call.Contact != "" {
		call.Tenant, err = a.tenant(ctx, db, "")
	}
	if err == nil {
		call.Data, err = a.readData(s.data)
	}
	return call, err
}

func (s *callSource) declaredTemplate(a *app, kind string) (*store.KindTemplate, error) {
	file, err := a.readKinds(s.file)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(file.Kinds, func(k store.KindDeclaration) bool { return file.App+"."+k.Key == kind })
	if at < 0 {
		return nil, problem.Input.Errorf("%s declares no kind %q", s.file, kind).Then("write it as %s.KEY", file.App)
	}
	declared := file.Kinds[at]
	template, isDigest := declared.Template, s.call.AsDigest || declared.Template == nil
	if isDigest {
		template = declared.DigestTemplate
	}
	if template == nil {
		return nil, problem.Input.Errorf("kind %s has no %s", kind, either(s.call.AsDigest, "digest_template", "template"))
	}
	return &store.KindTemplate{Template: *template, Optional: !slices.Contains(declared.Required, "email"), IsDigest: isDigest}, nil
}

// loneTemplate has no kind to say whether its mail is optional, so it is if it has an unsubscribe link of its own.
func (s *callSource) loneTemplate() (*store.KindTemplate, error) {
	source, err := messagefile.ReadTemplate(s.file, nil)
	if err != nil {
		return nil, problem.Input.Errorf("%w", err)
	}
	describe := message.NewTemplate
	if s.call.AsDigest {
		describe = message.NewDigestTemplate
	}
	template, err := describe(source)
	if err != nil {
		return nil, problem.Input.Errorf("%s: %w", s.file, err)
	}
	return &store.KindTemplate{Template: *template, Optional: strings.Contains(source.Body, ".unsubscribe_url"), IsDigest: s.call.AsDigest}, nil
}

func (a *app) kindRender() *cobra.Command {
	var source callSource
	var html bool
	render := func(ctx context.Context, db *store.Store, args []string) error {
		call, err := source.read(ctx, a, db, args[0])
		if err != nil {
			return err
		}
		previewer, err := a.previewer(db)
		if err != nil {
			return err
		}
		mail, err := previewer.Kind(ctx, call)
		if err != nil {
			return err
		}
		return a.showMail(mail, html)
	}
	command := a.command("render [KIND]", `Print the mail that a kind's template makes of some data

		With --file it needs no sync, and no database unless you pass --contact or --tenant.`, `
		notifyctl kind render billing.invoice --data invoice.json --contact u17
		notifyctl kind render --file invoice.md --data invoice.json --locale de --html > invoice.html`,
		func(ctx context.Context, args []string) error {
			if source.file != "" && source.call.Contact == "" && a.tenantFlag == "" {
				return render(ctx, nil, args)
			}
			return a.withStore(render)(ctx, args)
		})
	source.addFlags(command.Flags())
	command.Flags().BoolVar(&html, "html", false, "print the HTML part in place of the text")
	return command
}

func (a *app) kindTest() *cobra.Command {
	var source callSource
	var to string
	command := a.command("test [KIND]", `Send a kind's mail to yourself, at once

		It does not go through the queue.`, "notifyctl kind test billing.invoice --data invoice.json --to me@example.org",
		a.withStore(func(ctx context.Context, db *store.Store, args []string) error {
			call, err := source.read(ctx, a, db, args[0])
			if err != nil {
				return err
			}
			previewer, err := a.previewer(db)
			if err != nil {
				return err
			}
			mail, err := previewer.KindTest(ctx, call, to)
			if err != nil {
				return err
			}
			return a.sendTest(ctx, mail)
		}))
	source.addFlags(command.Flags())
	command.Flags().Var(address(&to), "to", "the address to send it to")
	cobra.CheckErr(command.MarkFlagRequired("to"))
	return command
}
