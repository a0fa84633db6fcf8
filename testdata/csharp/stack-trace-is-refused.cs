// stops: get_StackTrace
System.Console.WriteLine(new System.Exception().StackTrace);
