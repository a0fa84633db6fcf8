// format: 1
// config: baseline
// enable: inline
// set: inline.budget=30
// args: two words
// output: 2
// exit: 3
System.Console.WriteLine(args.Length);
return 3;
