package org.pgtandem.internal.source.dump;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Adds the {@link AdoptedObjects} to a dump, with their indexes, constraints, privileges and so on.
 *
 * <p>Only {@code pg_dump --binary-upgrade} describes an extension's members. That dump supplies the order of all
 * entries, and the entries that the ordinary dump lacks. The statements that are meant for pg_upgrade are removed from
 * those.
 */
public final class AdoptedEntries {
    private static final String REST_OF_STATEMENT = "(?:[^;'\"]++|'[^']*+'|\"[^\"]*+\")*+;";
    private static final Pattern FOR_UPGRADE = Pattern.compile("(?m)^(?:-- (?:For binary upgrade|set missing value).*+"
            + "|(?:SELECT pg_catalog\\.binary_upgrade_|UPDATE pg_catalog\\.pg_(?:class|attribute|constraint)\\n)"
            + REST_OF_STATEMENT + ")\\n");
    private static final Pattern ADOPTION = Pattern.compile(
            "-- For binary upgrade, handle extension membership the hard way\\nALTER EXTENSION " + REST_OF_STATEMENT);
    private static final Pattern ENUM_LABEL =
            Pattern.compile("(?m)^ALTER TYPE (?:[^ \"]++|\"[^\"]*+\")++ ADD VALUE ((?:'[^']*+')++);\\n");
    private static final String NO_LABELS = " AS ENUM (\n);";

    /** The kinds of entry that are part of another object, on which they depend. */
    private static final Set<String> PARTS = Set.of(
            "ACL",
            "CHECK CONSTRAINT",
            "COMMENT",
            "CONSTRAINT",
            "DEFAULT",
            "FK CONSTRAINT",
            "INDEX",
            "INDEX ATTACH",
            "POLICY",
            "ROW SECURITY",
            "RULE",
            "SECURITY LABEL",
            "SEQUENCE",
            "SEQUENCE OWNED BY",
            "STATISTICS",
            "TABLE ATTACH",
            "TRIGGER");

    /** The fields that identify an entry in both dumps. */
    private record Key(ObjectAddress address, String kind, String schema, String name) {
        Key(DumpEntry entry) {
            this(entry.address(), entry.kind(), entry.schema(), entry.name());
        }
    }

    private final Map<ObjectAddress, AdoptedObjects.Member> members;
    private final Map<Key, DumpEntry> unmerged;
    private final List<DumpEntry> merged = new ArrayList<>();
    private final Map<Integer, Integer> mergedIds = new HashMap<>();
    private final Set<Integer> added = new HashSet<>();
    private int lastId;

    private AdoptedEntries(List<DumpEntry> ordinary, AdoptedObjects adopted) {
        this.members = adopted.replicated().stream().collect(toMap(AdoptedObjects.Member::address, member -> member));
        this.unmerged = ordinary.stream().collect(toMap(Key::new, entry -> entry, (first, second) -> first));
        this.lastId = ordinary.stream()
                .flatMap(entry -> Stream.concat(Stream.of(entry.id()), entry.dependencies().stream()))
                .reduce(0, Math::max);
    }

    /**
     * Merges the ordinary dump and the binary-upgrade dump, which must be of the same snapshot. The ordinary entries
     * keep their ids.
     */
    public static List<DumpEntry> merge(List<DumpEntry> ordinary, List<DumpEntry> forUpgrade, AdoptedObjects adopted) {
        AdoptedEntries entries = new AdoptedEntries(ordinary, adopted);
        forUpgrade.forEach(entries::mergeEntry);
        Set<Integer> ids = Set.copyOf(entries.mergedIds.values());
        ordinary.stream().filter(entry -> !ids.contains(entry.id())).forEach(entries.merged::add);
        return entries.merged;
    }

    private void mergeEntry(DumpEntry entry) {
        List<Integer> dependencies = entry.dependencies().stream()
                .map(mergedIds::get)
                .filter(Objects::nonNull)
                .toList();
        DumpEntry ordinary = unmerged.remove(new Key(entry));
        if (ordinary != null) {
            mergedIds.put(entry.id(), ordinary.id());
            merged.add(ordinary.with(
                    ordinary.id(),
                    ordinary.definition(),
                    Stream.concat(ordinary.dependencies().stream(), dependencies.stream())
                            .distinct()
                            .toList()));
            return;
        }
        AdoptedObjects.Member member = members.get(entry.address());
        if (member == null
                && !(PARTS.contains(entry.kind()) && dependencies.stream().anyMatch(added::contains))) {
            return;
        }
        int id = ++lastId;
        mergedIds.put(entry.id(), id);
        added.add(id);
        merged.add(entry.with(id, withoutUpgrade(entry.definition()), dependencies));
        if (member != null) {
            // ALTER EXTENSION ... ADD is a schema step of its own, since only the extension's owner may run it.
            merged.add(DumpEntry.statement(
                    ++lastId,
                    "MEMBER OF",
                    "EXTENSION " + member.extension() + ": " + member.identity(),
                    member.addStatement() + ";",
                    id));
        }
    }

    private static String withoutUpgrade(String definition) {
        String plain =
                FOR_UPGRADE.matcher(ADOPTION.matcher(definition).replaceAll("")).replaceAll("");
        if (!plain.strip().startsWith("CREATE TYPE ") || !plain.contains(NO_LABELS)) {
            return plain.strip() + "\n";
        }
        // The labels are moved into CREATE TYPE, because a label that ALTER TYPE adds cannot be used in the same
        // transaction.
        Matcher labels = ENUM_LABEL.matcher(plain);
        String list = labels.results().map(label -> label.group(1)).collect(joining(", "));
        return labels.replaceAll("")
                        .replace(NO_LABELS, " AS ENUM (" + list + ");")
                        .strip() + "\n";
    }
}
