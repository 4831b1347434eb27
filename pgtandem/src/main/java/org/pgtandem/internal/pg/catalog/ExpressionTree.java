package org.pgtandem.internal.pg.catalog;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Parses the text of a {@code pg_node_tree} to find the function calls that the planner may evaluate by constant
 * folding.
 */
final class ExpressionTree {
    /**
     * Matches the tokens that matter. It consumes backslash escapes too, because names escape whatever would otherwise
     * be syntax.
     */
    private static final Pattern TOKEN =
            Pattern.compile("\\\\.|\\{(?<kind>[A-Z]+)|\\}|:(?:op)?funcid (?<function>\\d+)|:constisnull true");

    /**
     * The nodes that the planner does not fold to a constant, as long as one operand depends on a column and none is
     * null.
     */
    private static final Set<String> NOT_FOLDED = Set.of(
            "FUNCEXPR",
            "OPEXPR",
            "RELABELTYPE",
            "COERCEVIAIO",
            "COERCETODOMAIN",
            "COLLATEEXPR",
            "ARRAYCOERCEEXPR",
            "ARRAYEXPR",
            "NAMEDARGEXPR",
            "NULLIFEXPR",
            "MINMAXEXPR",
            "SUBSCRIPTINGREF",
            "FIELDSELECT");

    /** What constant folding can turn an expression into. */
    private enum Value {
        /** The expression depends on the row. */
        VARIABLE,
        /** A constant other than null. */
        LITERAL,
        /** The expression may fold to any constant, including null. */
        UNKNOWN
    }

    private static final class Node {
        final String kind;
        final List<Value> operands = new ArrayList<>();
        long function;
        boolean isNull;

        Node(String kind) {
            this.kind = kind;
        }
    }

    private ExpressionTree() {}

    /**
     * Returns those of the given functions that the tree calls with arguments which may all be constant.
     *
     * @param inlined the SQL functions that the planner inlines, whose bodies may ignore their arguments
     */
    static Set<Long> calledWithConstants(String tree, Set<Long> functions, Set<Long> inlined) {
        Set<Long> called = new HashSet<>();
        Deque<Node> open = new ArrayDeque<>(List.of(new Node("")));
        for (Matcher token = TOKEN.matcher(tree); token.find(); ) {
            if (token.group("kind") != null) {
                open.push(new Node(token.group("kind")));
            } else if (token.group("function") != null) {
                open.element().function = Long.parseLong(token.group("function"));
            } else if (token.group().startsWith(":")) {
                open.element().isNull = true;
            } else if (token.group().equals("}")) {
                Node node = open.pop();
                if (functions.contains(node.function) && !node.operands.contains(Value.VARIABLE)) {
                    called.add(node.function);
                }
                open.element().operands.add(inlined.contains(node.function) ? Value.UNKNOWN : valueOf(node));
            }
        }
        return called;
    }

    private static Value valueOf(Node node) {
        boolean varies = switch (node.kind) {
            case "VAR" -> true;
            case "COALESCEEXPR" -> node.operands.indexOf(Value.VARIABLE) == 0;
            default ->
                NOT_FOLDED.contains(node.kind)
                        && node.operands.contains(Value.VARIABLE)
                        && !node.operands.contains(Value.UNKNOWN);
        };
        if (varies) {
            return Value.VARIABLE;
        }
        boolean relabelled = node.kind.equals("RELABELTYPE") && node.operands.equals(List.of(Value.LITERAL));
        return relabelled || (node.kind.equals("CONST") && !node.isNull) ? Value.LITERAL : Value.UNKNOWN;
    }
}
