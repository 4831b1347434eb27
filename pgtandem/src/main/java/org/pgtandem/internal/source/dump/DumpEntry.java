package org.pgtandem.internal.source.dump;

import java.util.List;

/**
 * One entry of pg_dump's table of contents. Text that the archive leaves out is empty.
 *
 * @param address the source's catalog row that it describes, if any
 * @param kind such as TABLE, INDEX or ACL
 * @param dependencies the ids of other entries
 */
public record DumpEntry(
        int id,
        ObjectAddress address,
        String kind,
        String name,
        boolean postData,
        String definition,
        String dropStatement,
        String schema,
        String tablespace,
        String accessMethod,
        boolean partitioned,
        String owner,
        List<Integer> dependencies) {
    public DumpEntry withStatements(String newDefinition, String newDropStatement) {
        return new DumpEntry(
                id,
                address,
                kind,
                name,
                postData,
                newDefinition,
                newDropStatement,
                schema,
                tablespace,
                accessMethod,
                partitioned,
                owner,
                dependencies);
    }

    /** Returns an entry that does not come from pg_dump, and depends on the entry with the id {@code after}. */
    static DumpEntry statement(int id, String kind, String name, String sql, int after) {
        return new DumpEntry(
                id, new ObjectAddress(0, 0), kind, name, false, sql, "", "", "", "", false, "", List.of(after));
    }

    DumpEntry with(int newId, String newDefinition, List<Integer> newDependencies) {
        return new DumpEntry(
                newId,
                address,
                kind,
                name,
                postData,
                newDefinition,
                dropStatement,
                schema,
                tablespace,
                accessMethod,
                partitioned,
                owner,
                newDependencies);
    }

    /** Returns whether this entry is the ACL, comment or security label of another entry. */
    boolean isAnnotation() {
        return kind.equals("ACL") || kind.equals("COMMENT") || kind.equals("SECURITY LABEL");
    }

    public boolean isIndex() {
        return kind.equals("INDEX") || kind.equals("CONSTRAINT");
    }

    public String displayName() {
        return schema.isEmpty() || isAnnotation() ? name : schema + "." + name;
    }
}
