package pg

import (
	"maps"
	"regexp"

	"github.com/jackc/pgx/v5/pgxpool"
)

var (
	// frameworkScheme is how SQLAlchemy, JDBC, Django, Ecto and Doctrine say postgres://.
	frameworkScheme = regexp.MustCompile(`^(?i)(jdbc:)?(postgres(ql)?(\+\w+)?|postgis|ecto|(pdo[-_])?pgsql)://`)
	tlsParameter    = regexp.MustCompile(`[?&]ssl\w*=[\w-]+`)
	// sslModes are other drivers' ways to ask for TLS, in ours.
	sslModes = map[string]string{
		"ssl=require": "sslmode=require", "sslmode=no-verify": "sslmode=require",
		"ssl=false": "sslmode=disable", "ssl=disable": "sslmode=disable", "ssl=prefer": "sslmode=prefer",
		"ssl=verify-full": "sslmode=verify-full", "sslaccept=strict": "sslmode=verify-full",
		"sslaccept=accept_invalid_certs": "unchecked=true",
	}
	// serverSetting is what the server gets of the parameters that the driver does not know. The others,
	// such as Prisma's schema and connection_limit, are for the application's own driver. An unknown one
	// about TLS goes too, so that it is refused and not ignored.
	serverSetting = regexp.MustCompile(`^(?i)(ssl.*|.+\..+|application_name|options|role|search_path|timezone|work_mem|jit|` +
		`synchronous_commit|default_transaction_\w+|(statement|lock|transaction|idle_\w*session)_timeout)$`)
)

// parseDatabaseURL reads the application's own DATABASE_URL, whichever framework it was written for.
func parseDatabaseURL(url string) (*pgxpool.Config, error) {
	url = frameworkScheme.ReplaceAllString(url, "postgres://")
	url = tlsParameter.ReplaceAllStringFunc(url, func(parameter string) string {
		if mode, known := sslModes[parameter[1:]]; known {
			return parameter[:1] + mode
		}
		return parameter
	})
	config, err := pgxpool.ParseConfig(url)
	if err == nil {
		maps.DeleteFunc(config.ConnConfig.RuntimeParams, func(name, _ string) bool { return !serverSetting.MatchString(name) })
	}
	return config, err
}
