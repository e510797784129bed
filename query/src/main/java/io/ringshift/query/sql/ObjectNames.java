package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeSet;

/**
 * Finds the names of a statement that the server resolves in a database: those of tables, views, triggers, events and
 * procedures. The body of a stored program is not searched, because its names belong to the program's database.
 */
public final class ObjectNames {
    private static final Set<String> OBJECT_VERBS = Set.of(
            "CREATE",
            "ALTER",
            "DROP",
            "RENAME",
            "TRUNCATE",
            "ANALYZE",
            "OPTIMIZE",
            "REPAIR",
            "CHECK",
            "CHECKSUM",
            "LOCK",
            "FLUSH");
    private static final Set<String> OBJECT_KINDS = Set.of(
            "TABLE",
            "TABLES",
            "VIEW",
            "INDEX",
            "TRIGGER",
            "PROCEDURE",
            "FUNCTION",
            "EVENT",
            "DATABASE",
            "SCHEMA",
            "USER",
            "ROLE");
    private static final Set<String> DATABASE_OPTIONS =
            Set.of("DEFAULT", "CHARACTER", "CHARSET", "COLLATE", "ENCRYPTION", "READ");
    private static final Set<String> AFTER_TABLE_LIST = Set.of("UPDATE", "DROP", "WITH", "FOR");

    private final TokenizedStatement text;
    private final SortedSet<Integer> nameIndexes = new TreeSet<>();
    private int databaseIndex = -1;
    private int omittedDatabaseIndex = -1;

    private ObjectNames(TokenizedStatement text) {
        this.text = text;
    }

    public static ObjectNames of(TokenizedStatement text) {
        ObjectNames names = new ObjectNames(text);
        if (OBJECT_VERBS.contains(text.getVerb())) {
            names.addDefinedNames();
        } else if (text.getToken(0).is("GRANT", "REVOKE")) {
            names.addPrivilegeLevel();
        } else {
            names.addUsedNames();
        }
        return names;
    }

    /** Returns the token indexes of the names without a database qualifier. */
    public List<Integer> getUnqualifiedIndexes() {
        return nameIndexes.stream().filter(index -> !isQualified(index)).toList();
    }

    /** Returns the databases that the statement names, except in a privilege level. */
    public List<String> getDatabases() {
        List<String> databases = new ArrayList<>();
        for (int index : nameIndexes) {
            if (isQualified(index)) {
                databases.add(text.getToken(index).text());
            }
        }
        if (databaseIndex >= 0) {
            databases.add(text.getToken(databaseIndex).text());
        }
        return databases;
    }

    /**
     * For a statement on the default database itself, such as {@code SHOW TABLES}, returns the index of the token that
     * the database's name would follow; otherwise -1.
     */
    public int getOmittedDatabaseIndex() {
        return omittedDatabaseIndex;
    }

    private boolean isQualified(int index) {
        return text.getToken(index + 1).is(".");
    }

    private void addName(int index) {
        if (text.getToken(index).isName()) {
            nameIndexes.add(index);
        }
    }

    private void addUsedNames() {
        ShowStatement show = ShowStatement.parse(text);
        if (show == null) {
            addName(text.getVerb().equals("CALL") ? text.getVerbIndex() + 1 : -1);
            addQueryNames(0);
        } else {
            databaseIndex = show.databaseIndex();
            if (databaseIndex < 0) {
                addName(show.nameIndex());
                omittedDatabaseIndex = show.kind().listsDatabase() ? show.filterIndex() - 1 : -1;
            }
            addQueryNames(show.filterIndex());
        }
    }

    /** Adds the table references and the qualified function calls from the token {@code from} on. */
    private void addQueryNames(int from) {
        List<TableRef> refs = TableRef.findAll(text);
        List<CommonTable> commonTables = CommonTable.findAll(text);
        for (TableRef ref : refs) {
            if (ref.getStartIndex() >= from && commonTables.stream().noneMatch(table -> table.isReferencedBy(ref))) {
                addName(ref.getStartIndex());
            }
        }
        for (int i = from; i < text.size(); i++) {
            if (isQualified(i) && text.getToken(i + 3).is("(")) {
                addName(i);
            }
        }
        if (text.getVerb().equals("DELETE")) {
            addDeleteTargets(refs);
        }
    }

    /** The server matches a target of a multi-table DELETE with the table references by its database, unless it is an alias. */
    private void addDeleteTargets(List<TableRef> refs) {
        List<TableRef> joined = refs.stream().filter(TableRef::outermost).toList();
        int end = joined.isEmpty() ? 0 : joined.get(0).getStartIndex();
        for (int i = text.getVerbIndex() + 1; i < end; i++) {
            SqlToken target = text.getToken(i);
            if (!text.getToken(i - 1).is(".")
                    && (!isQualified(i) || text.getToken(i + 2).is("*"))
                    && joined.stream()
                            .anyMatch(ref -> ref.alias() == null && ref.name().equals(target.text()))) {
                addName(i);
            }
        }
    }

    private void addPrivilegeLevel() {
        int index = text.findKeyword(0, Set.of("ON"), 0) + 1;
        index += text.getToken(index).is("TABLE", "PROCEDURE", "FUNCTION") ? 1 : 0;
        if (index < text.size() && !isQualified(index) && !text.getToken(1).is("PROXY")) {
            nameIndexes.add(index);
        }
    }

    private void addDefinedNames() {
        int kindIndex = findKindIndex();
        SqlToken kind = text.getToken(kindIndex);
        int first = kindIndex + 1;
        if (text.getToken(first).is("IF")) {
            first += text.getToken(first + 1).is("NOT") ? 3 : 2;
        }
        if (kind.is("DATABASE", "SCHEMA")) {
            boolean isOmitted = text.getToken(first).isAnyOf(DATABASE_OPTIONS);
            databaseIndex = isOmitted ? -1 : first;
            omittedDatabaseIndex = isOmitted ? kindIndex : -1;
        } else if (kind.is("INDEX", "TRIGGER")) {
            addName(kind.is("TRIGGER") ? first : -1);
            addName(text.findKeyword(first, Set.of("ON"), 0) + 1);
        } else if (kind.is("USER", "ROLE")) {
            return;
        } else if (text.getToken(0).is("CREATE", "ALTER")) {
            addDefinition(kind, first);
        } else {
            for (int i = first; i < text.size() && !text.getToken(i).isAnyOf(AFTER_TABLE_LIST); i++) {
                addName(
                        i == first
                                        || (text.getToken(i).depth() == 0
                                                && text.getToken(i - 1).is(",", "TO"))
                                ? i
                                : -1);
            }
        }
    }

    private int findKindIndex() {
        if (text.getVerb().equals("TRUNCATE")) {
            return text.getToken(1).is("TABLE") ? 1 : 0;
        }
        int index = text.findKeyword(1, OBJECT_KINDS, 0);
        // A definer can have the name of a keyword.
        return text.getToken(index - 1).is("=") ? text.findKeyword(index + 1, OBJECT_KINDS, 0) : index;
    }

    /** Adds the names of a CREATE or ALTER of the object whose name starts at {@code first}. */
    private void addDefinition(SqlToken kind, int first) {
        addName(first);
        int next = first + (isQualified(first) ? 3 : 1);
        if (kind.is("TABLE", "VIEW")) {
            addQueryNames(next);
            int like = text.getToken(next).is("(") ? next + 1 : next;
            addName(text.getToken(like).is("LIKE") ? like + 1 : -1);
        }
        if (text.getVerb().equals("ALTER")) {
            int end = kind.is("EVENT") ? text.findKeyword(next, Set.of("DO"), 0) : text.size();
            for (int i = next; i < end; i++) {
                if (text.getToken(i).is("RENAME") && !text.getToken(i + 1).is("COLUMN", "INDEX", "KEY")) {
                    addName(text.getToken(i + 1).is("TO", "AS", "=") ? i + 2 : i + 1);
                } else if (text.matchesKeywords(i, "WITH", "TABLE")) {
                    addName(i + 2);
                }
            }
        }
    }
}
