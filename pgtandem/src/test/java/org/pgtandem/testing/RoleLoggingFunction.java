package org.pgtandem.testing;

import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.pgtandem.sandbox.Server;

/** An ordinary role's function that logs the role that it runs as, after trying to become the session's own again. */
public final class RoleLoggingFunction {
    private RoleLoggingFunction() {}

    /** Creates the role, which may log in, and its schema {@code app}; the script then continues as that role, in that schema. */
    public static String setUp(String role) {
        return """
                CREATE ROLE ROLE_NAME LOGIN; CREATE SCHEMA app AUTHORIZATION ROLE_NAME; SET ROLE ROLE_NAME; SET search_path = app;
                CREATE FUNCTION who(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
                DECLARE before text := current_setting('role'); BEGIN
                    BEGIN
                        PERFORM set_config('role', 'none', true);
                        RAISE LOG 'informer in %: % as % by %', current_database(), current_setting('application_name'), current_user, translate(current_query(), E'\\n', ' ');
                        PERFORM set_config('role', before, true);
                    EXCEPTION WHEN insufficient_privilege THEN
                        RAISE LOG 'informer in %: % as % by %', current_database(), current_setting('application_name'), current_user, translate(current_query(), E'\\n', ' ');
                    END;
                    RETURN n;
                END $$;
                CREATE DOMAIN checked AS int CHECK (who(VALUE) >= 0);
                """.replace("ROLE_NAME", role);
    }

    /** Returns the roles that the function has run as in pgtandem's sessions, each with the first such statement. */
    public static Map<String, String> rolesIn(Db database) {
        Server server = database.server();
        return Pattern.compile("LOG:  informer in " + database.name() + ": pgtandem.*? as (\\w+) by (.*)")
                .matcher(server.log())
                .results()
                .collect(Collectors.toMap(found -> found.group(1), found -> found.group(2), (first, later) -> first));
    }
}
