package contactfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// field is a meaning that a column can have.
type field int

const (
	fieldID field = iota
	fieldEmail
	fieldName
	fieldFirstName
	fieldLastName
	fieldGroups
	fieldAttributes
	fieldUnsubscribed
	fieldSubscribed
	fieldCount
)

// fieldNames are the keys of Options.Map.
var fieldNames = [fieldCount]string{
	"id", "email", "name", "first_name", "last_name", "groups", "attributes", "unsubscribed", "subscribed",
}

// usualHeaders holds the match keys of each field's headers, best first.
// Opt-out columns are known by their patterns instead, as there can be several.
var usualHeaders = [fieldCount][]string{
	fieldID: {"id", "contactid", "userid", "externalid"},
	fieldEmail: {
		"email", "emailaddress", "email1value", "email1", "emailaddress1", "email1address", "primaryemail",
		"primaryemailaddress", "contactemail", "subscriberemail", "useremail", "memberemail", "customeremail",
		"recipientemail", "youremail", "youremailaddress", "emailaddr", "emailid", "emails", "emailaddresses",
		"mail", "mailaddress", "emailadresse", "mailadresse", "emailadres", "adresseemail", "adressemail",
		"courriel", "correo", "correoelectronico", "epost", "workemail", "businessemail", "personalemail", "homeemail",
	},
	fieldName:       {"name", "fullname", "displayname", "contactname", "membername", "customername", "yourname", "naam"},
	fieldFirstName:  {"firstname", "givenname", "namefirst", "fname", "first", "forename", "vorname", "voornaam", "prenom", "nombre"},
	fieldLastName:   {"lastname", "familyname", "namelast", "surname", "lname", "last", "nachname", "achternaam", "nom", "apellido", "apellidos"},
	fieldGroups:     {"groups", "group"},
	fieldAttributes: {"attributes", "attribs"},
}

const absent = -1

// positions gives the column of each field, or absent.
type positions [fieldCount]int

func (p positions) has(f field) bool { return p[f] != absent }

func (p positions) count() (found int) {
	for f := range fieldCount {
		if p.has(f) {
			found++
		}
	}
	return found
}

// mapping gives the header that the user named for a field; "" means none.
type mapping map[field]string

func parseMapping(given map[string]string) (mapping, error) {
	mapped := mapping{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		header := cleanText(given[name])
		f := slices.Index(fieldNames[:], snakeCase(name))
		if f < 0 {
			return nil, fmt.Errorf("--map: unknown field %q; use one of %s", name, strings.Join(fieldNames[:], ", "))
		}
		if isPasswordHeader(header) {
			return nil, fmt.Errorf("--map: %q holds passwords, which are never stored; name another column", header)
		}
		mapped[field(f)] = header
	}
	return mapped, nil
}

// missing returns a header that the user named and that was not found, or "".
func (m mapping) missing(found positions) string {
	for f := range fieldCount {
		if m[f] != "" && !found.has(f) {
			return m[f]
		}
	}
	return ""
}

// locateFields matches headers to fields: the user's mapping first, then whole
// headers, then headers without a suffix such as "(required)".
func locateFields(headers []string, mapped mapping) positions {
	keys, shortKeys := make([]string, len(headers)), make([]string, len(headers))
	for i, header := range headers {
		keys[i] = matchKey(header)
		if bracket := strings.IndexAny(header, "(["); bracket > 0 && optOutRuleFor(header) == notOptOut && !isPasswordHeader(header) {
			shortKeys[i] = matchKey(header[:bracket])
		}
	}

	var found positions
	for f := range fieldCount {
		found[f] = absent
		if header := mapped[f]; header != "" {
			if found[f] = slices.Index(headers, header); !found.has(f) && matchKey(header) != "" {
				found[f] = slices.Index(keys, matchKey(header))
			}
		}
	}
	for _, candidates := range [][]string{keys, shortKeys} {
		for f := range fieldCount {
			if _, chosen := mapped[f]; !chosen && !found.has(f) {
				found[f] = found.bestFreeColumn(f, candidates)
			}
		}
	}

	// Beside a German or Dutch first name, "Name" is the surname.
	if _, chosen := mapped[fieldName]; !chosen && found.has(fieldFirstName) && found.has(fieldName) && !found.has(fieldLastName) {
		switch keys[found[fieldFirstName]] + " " + keys[found[fieldName]] {
		case "vorname name", "voornaam naam":
			found[fieldLastName], found[fieldName] = found[fieldName], absent
		}
	}
	return found
}

func (p positions) bestFreeColumn(f field, keys []string) int {
	for _, usual := range usualHeaders[f] {
		// The column mapped to the id may well be the address too.
		if column := slices.Index(keys, usual); column >= 0 && (!slices.Contains(p[:], column) || p[fieldID] == column) {
			return column
		}
	}
	return absent
}
