package org.pgtandem.internal.schema;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;

/**
 * Works out which columns a row in the stream has, from a table's columns at an earlier and a later moment.
 *
 * <p>The stream gives each column's name and type, in the order of the columns' numbers, but not the numbers. A name proves
 * nothing, since it may have passed from one column to another. So this goes by the order and the types, and by the
 * facts that a new column gets a higher number than any before, and that a dropped one never returns.
 */
public final class ColumnHistory {
    /**
     * A column that rows between the two moments may have.
     *
     * @param earlier whether the rows of the earlier moment have it
     * @param later whether the rows of the later moment have it. If neither do, it was added and dropped in between
     * @param type the OID of its type, if that is known and is the same at both moments
     */
    public record Candidate(long number, boolean earlier, boolean later, OptionalLong type) {}

    /** A user's type may be a domain over any other. */
    private static final long FIRST_USER_OID = 16384;

    /** Strings and xml; timestamps; inet and cidr; bit strings; integer and oid. */
    private static final List<Set<Long>> BINARY_COERCIBLE = List.of(
            Set.of(25L, 1042L, 1043L, 142L),
            Set.of(1114L, 1184L),
            Set.of(650L, 869L),
            Set.of(1560L, 1562L),
            Set.of(23L, 26L));

    private ColumnHistory() {}

    /**
     * Returns the numbers of the columns that have these types, or nothing unless exactly one answer is possible.
     *
     * @param candidates in the order of their numbers
     */
    public static Optional<List<Long>> identify(List<Long> types, List<Candidate> candidates) {
        // ways[c][f] counts, up to two, how the fields from f on can be the candidates from c on.
        byte[][] ways = new byte[candidates.size() + 1][types.size() + 1];
        ways[candidates.size()][types.size()] = 1;
        for (int index = candidates.size() - 1; index >= 0; index--) {
            for (int field = 0; field <= types.size(); field++) {
                ways[index][field] = (byte) Math.min(
                        2,
                        waysWith(index, field, types, candidates, ways)
                                + (mayBeAbsent(candidates.get(index), field == types.size())
                                        ? ways[index + 1][field]
                                        : 0));
            }
        }
        if (ways[0][0] != 1) {
            return Optional.empty();
        }
        List<Long> numbers = new ArrayList<>();
        for (int index = 0; index < candidates.size(); index++) {
            if (waysWith(index, numbers.size(), types, candidates, ways) > 0) {
                numbers.add(candidates.get(index).number());
            }
        }
        return Optional.of(numbers);
    }

    private static int waysWith(int index, int field, List<Long> types, List<Candidate> candidates, byte[][] ways) {
        return field < types.size() && fits(candidates.get(index), types.get(field)) ? ways[index + 1][field + 1] : 0;
    }

    /** A column that only one moment has may also have had any type to which it converts without a rewrite. */
    private static boolean fits(Candidate candidate, long type) {
        long known = candidate.type().orElse(type);
        return known == type
                || (candidate.earlier() != candidate.later()
                        && (Math.max(known, type) >= FIRST_USER_OID
                                || BINARY_COERCIBLE.stream()
                                        .anyMatch(family -> family.contains(known) && family.contains(type))));
    }

    /** A column that stays is absent only before it is added, and then no column with a higher number exists either. */
    private static boolean mayBeAbsent(Candidate candidate, boolean noLaterField) {
        return !candidate.later() || (!candidate.earlier() && noLaterField);
    }
}
