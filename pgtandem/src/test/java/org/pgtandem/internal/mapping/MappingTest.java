package org.pgtandem.internal.mapping;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DdlSessionContext;
import org.pgtandem.internal.source.dump.DumpEntry;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.model.PgtandemException;

/** What a mapping makes of names, filters, definitions and DDL, without a server. */
class MappingTest {
    private static final TableName USERS = new TableName("public", "users");
    private static final Mapping RENAMING = Mapping.renaming(Map.of(USERS, new TableName("crm", "People")));

    @Test
    void onlyTheRenamedTableHasAnotherName() {
        assertThat(RENAMING.targetName(USERS).sql()).isEqualTo("\"crm\".\"People\"");
        assertThat(RENAMING.targetName(new TableName("other", "users"))).isEqualTo(new TargetName("other", "users"));
        assertThat(Mapping.IDENTITY.targetName(USERS).toTableName()).isEqualTo(USERS);
    }

    @Test
    void aPartitionHasTheFilterOfItsNearestAncestorThatHasOne() {
        Filter ofParent = new Filter("id > 1", List.of());
        Mapping mapping = Mapping.IDENTITY.withFilters(Map.of(2L, ofParent, 3L, new Filter("id > 2", List.of())));

        assertThat(mapping.filterOf(List.of(1L, 2L, 3L))).isEqualTo(ofParent);
        assertThat(mapping.filterOf(List.of(1L, 4L))).isEqualTo(Filter.NONE);
    }

    @Test
    void theIdentityLeavesDefinitionsAndDdlAlone() {
        DdlCommand command = command("ALTER TABLE", "ALTER TABLE users ADD CHECK (email <> 'a@b')");
        List<DumpEntry> dump = dump();

        assertThat(Mapping.IDENTITY.definitions(dump)).isSameAs(dump);
        assertThat(Mapping.IDENTITY.ddl(command).command()).isSameAs(command);
        assertThat(Mapping.IDENTITY.ddl(command).replayable()).isTrue();
        assertThat(Mapping.IDENTITY.ddl("DROP TABLE users")).contains("DROP TABLE users");
    }

    @Test
    void aRenamingLetsNoSqlTextThrough() {
        assertThatThrownBy(() -> RENAMING.definitions(dump())).isInstanceOf(PgtandemException.class);
        assertThat(RENAMING.ddl(command("DROP TABLE", "DROP TABLE users")).replayable())
                .isFalse();
        assertThat(RENAMING.ddl("DROP TABLE users")).isEmpty();
    }

    @Property(tries = 200, seed = "15")
    void noLiteralOrCommentSurvivesRedaction(@ForAll String tail, @ForAll @IntRange(min = 1000) int number) {
        DdlCommand command = command(
                "ALTER TABLE",
                "ALTER TABLE users /* secret */ ADD CHECK (email <> '" + ("secret" + tail).replace("'", "''")
                        + "' AND pin <> " + number + ") -- secret");

        DdlCommand redacted = DdlRedaction.withoutLiterals(command);

        assertThat(redacted.text().orElseThrow().text())
                .isEqualTo("ALTER TABLE users ADD CHECK (email <> '...' AND pin <> '...')");
        assertThat(redacted.failure().orElseThrow()).doesNotContain("secret");
        assertThat(DdlRedaction.needsLiterals(command)).isTrue();
    }

    @Test
    void ddlThatLosesNoLiteralCanBeReplayed() {
        assertThat(DdlRedaction.needsLiterals(command("ALTER TABLE", "ALTER TABLE users ADD city varchar(40)")))
                .isFalse();
        assertThat(DdlRedaction.needsLiterals(command("CREATE TABLE AS", "CREATE TABLE t AS SELECT 'a'")))
                .isFalse();
    }

    private static List<DumpEntry> dump() {
        return List.of(new DumpEntry(
                1,
                new ObjectAddress(1259, 100),
                "TABLE",
                "users",
                false,
                "CREATE TABLE public.users ();",
                "",
                "public",
                "",
                "",
                false,
                "",
                List.of()));
    }

    private static DdlCommand command(String tag, String text) {
        return new DdlCommand(
                1,
                "1",
                Lsn.ZERO,
                false,
                new DdlSessionContext(tag, "", "", false, List.of(), Map.of(), "", 1, Set.of(), List.of()),
                Optional.of(SqlText.of(text)),
                Optional.of("invalid value secret"),
                List.of(),
                Optional.empty(),
                List.of(),
                Map.of(),
                Set.of(),
                Set.of(),
                Optional.empty());
    }
}
